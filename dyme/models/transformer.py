"""The code that FLUX.1 and SD3 share: both are flow-matching transformers with joint attention.

They have no cross-attention. All of a prompt enters by two linear layers, so that is where
adapters go, and a row's adapters cost next to nothing at any step.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from diffusers import AutoencoderKL
from diffusers.pipelines.flux.pipeline_flux import calculate_shift
from torch import Tensor, nn

from dyme.models import speedups
from dyme.models.conditioning import Conditioning, RowBatch
from dyme.models.decoder import Decoder
from dyme.models.deep_features import TransformerFeatures
from dyme.models.family import ModelFamily
from dyme.models.layers import with_layers
from dyme.models.schedulers import Named, Schedulers, Size
from dyme.request import ModelFacts

SCHEDULE_STEPS = 100
"""Training takes its timesteps from a sampling schedule of this many steps."""
SHIFT_SETTINGS = {
    "base_image_seq_len": 256,
    "max_image_seq_len": 4096,
    "base_shift": 0.5,
    "max_shift": 1.15,
}
"""diffusers' defaults for the scheduler settings that shift timesteps by resolution."""


class FlowSchedulers(Schedulers):
    """The schedulers that a flow-matching model can use: the checkpoint's own, and Euler."""

    named: ClassVar[Named] = {"euler": ("FlowMatchEulerDiscreteScheduler", {})}

    def _same_schedule(self, built: Any) -> bool:
        return "shift" in self.own.config


def shift_for(config: Mapping[str, Any], size: Size, side: int) -> float:
    """The timestep shift `mu` for a picture of `size`, whose tokens are `side` pixels across."""
    settings = (config.get(name, usual) for name, usual in SHIFT_SETTINGS.items())
    return calculate_shift((size[0] // side) * (size[1] // side), *settings)


class FlowTransformer(ModelFamily):
    """The base class of the FLUX.1 and SD3 families."""

    half = "bfloat16"
    deep_features = TransformerFeatures()
    cross_attention = ()
    text_layers = ("context_embedder",)
    pooled_layer = "time_text_embed.text_embedder.linear_1"

    def __init__(self, pipeline: Any, facts: ModelFacts) -> None:
        super().__init__(pipeline, facts)
        self.decode = Decoder(pipeline, speedups.faster_vae(pipeline.vae), unscales=False)
        modules = self.denoiser.named_modules()
        self.layers = {path: layer for path, layer in modules if isinstance(layer, nn.Linear)}

    @classmethod
    def facts_of(cls, pipeline: Any) -> dict[str, Any]:
        if not isinstance(pipeline.vae, AutoencoderKL):
            raise ValueError(f"its vae is a {type(pipeline.vae).__name__}.")
        side = pipeline.default_sample_size * pipeline.vae_scale_factor
        return {"width": side, "height": side, "strengths": (0.6, 0.6)}

    def bind(
        self, rows: RowBatch, owners: Sequence[int] = (), seen: dict[str, Tensor] | None = None
    ) -> Conditioning:
        return Conditioning(rows, with_layers(self.denoiser, rows.layers(self.layers)))

    def times(self, depths: Tensor) -> Tensor:
        """The timesteps at `depths` along the sampling schedule, which is densest at high noise."""
        facts = self.facts
        schedule = self.schedulers.get(
            "checkpoint", SCHEDULE_STEPS, (facts.width, facts.height)
        ).times
        levels = torch.tensor(schedule)[
            (depths * len(schedule)).long().clamp(max=SCHEDULE_STEPS - 1)
        ]
        return levels.to(self.device)

    def mix(self, times: Tensor) -> tuple[Tensor, Tensor]:
        noise = times.view(-1, 1, 1, 1) / self.schedulers.own.config.num_train_timesteps
        return 1 - noise, noise

    def velocity(self, output: Tensor, latents: Tensor, times: Tensor) -> Tensor:
        signal, noise = self.mix(times)
        return (signal - noise) * latents + (signal**2 + noise**2) * output
