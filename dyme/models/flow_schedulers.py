"""The schedulers of models that predict a flow, whose timesteps may depend on a picture's size."""

from collections.abc import Mapping
from typing import Any, ClassVar

from diffusers.pipelines.flux.pipeline_flux import calculate_shift

from dyme.models.schedulers import Named, Schedulers, Size

SHIFT_SETTINGS = {
    "base_image_seq_len": 256,
    "max_image_seq_len": 4096,
    "base_shift": 0.5,
    "max_shift": 1.15,
}


class FlowSchedulers(Schedulers):
    """The checkpoint's own, and Euler. The other names follow a table of noise levels."""

    named: ClassVar[Named] = {"euler": ("FlowMatchEulerDiscreteScheduler", {})}

    def _same_schedule(self, built: Any) -> bool:
        return "shift" in self.own.config


def shift_for(config: Mapping[str, Any], size: Size, side: int) -> float:
    """How far timesteps lean towards noise, for a picture of `size` in tokens of `side` pixels."""
    settings = (config.get(name, usual) for name, usual in SHIFT_SETTINGS.items())
    return calculate_shift((size[0] // side) * (size[1] // side), *settings)
