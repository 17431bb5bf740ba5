"""The options with which a checkpoint is loaded. It needs no torch."""

from dataclasses import dataclass
from typing import Any, Literal

from dyme.request import SchedulerName

Half = Literal["bfloat16", "float16"]
Dtype = Literal["auto", "float32", Half]
Weights = Literal["auto", "fp8"]


@dataclass(frozen=True)
class LoadOptions:
    """Where a model runs, and the sampling defaults that override its own."""

    dtype: Dtype = "auto"
    device: str = "auto"
    """The torch device's name: auto, cuda, cuda:N, mps or cpu."""
    steps: int | None = None
    guidance_scale: float | None = None
    scheduler: SchedulerName | None = None
    weights: Weights = "auto"
    """How the denoiser's and text encoders' weights are held. auto keeps a file's quantisation."""

    @property
    def defaults(self) -> dict[str, Any]:
        """The sampling defaults that were given, by the names of a request's fields."""
        given = {name: getattr(self, name) for name in ("steps", "guidance_scale", "scheduler")}
        return {name: value for name, value in given.items() if value is not None}
