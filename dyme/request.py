"""What is asked of the engine, and what a model allows. A process without torch can import it."""

import math
import re
from dataclasses import dataclass
from typing import Literal, get_args

from dyme.errors import BadRequest

SchedulerName = Literal["ddim", "euler", "dpm++"]
SEEDS = range(2**63)


@dataclass(frozen=True)
class Request:
    """One image. What is left as None takes the model's default."""

    prompt: str
    negative_prompt: str = ""
    seed: int = 0
    steps: int | None = None
    guidance_scale: float | None = None
    width: int | None = None
    height: int | None = None
    scheduler: SchedulerName | None = None


@dataclass(frozen=True)
class ModelFacts:
    """Enough of a model to check a request against, without loading it."""

    name: str
    fingerprint: str
    width: int
    height: int
    size_step: int
    """Widths and heights are multiples of this."""
    token_limit: int
    steps: int = 50
    guidance_scale: float = 7.5
    scheduler: SchedulerName = "ddim"

    def check(self, request: Request) -> None:
        for param in ("prompt", "negative_prompt"):
            if re.search("[\ud800-\udfff]", getattr(request, param)):
                raise BadRequest(param, "holds half of a surrogate pair. Send whole characters.")
        for param, size in {"width": request.width, "height": request.height}.items():
            if size is not None and (size <= 0 or size % self.size_step):
                raise BadRequest(param, f"must be a positive multiple of {self.size_step}.")
        if request.steps is not None and not 1 <= request.steps < 1000:
            raise BadRequest("steps", "must be from 1 to 999.")
        if request.guidance_scale is not None and not 0 <= request.guidance_scale < math.inf:
            raise BadRequest("guidance_scale", "must be a number, 0 or more.")
        if request.scheduler not in (None, *get_args(SchedulerName)):
            raise BadRequest("scheduler", f"must be one of {', '.join(get_args(SchedulerName))}.")
        if not SEEDS.start <= request.seed < SEEDS.stop:
            raise BadRequest("seed", f"must be from 0 to {SEEDS[-1]}.")
