"""An image request, and the facts of a model against which it is checked. It needs no torch."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal, get_args

from dyme.aspect_ratio import MAX_ASPECT_RATIO, within_aspect_ratio
from dyme.errors import BadRequest

SchedulerName = Literal[
    "ddim",
    "euler",
    "dpm++",
    "pndm",
    "euler-a",
    "lcm",
    "unipc",
    "dpm++-karras",
    "dpm++-sde",
    "dpm++-sde-karras",
    "checkpoint",
]
"""The schedulers that a request may name. `checkpoint` is the one the model was saved with."""
Speed = Literal["exact", "fast"]
"""`exact` gives diffusers' own pixels. `fast` reuses work between steps, for a similar picture."""
SEEDS = range(2**63)
DEFAULTED = ("steps", "guidance_scale", "width", "height", "scheduler")
"""The request's fields that take the model's default when they are None."""
MOST_LORAS, LARGEST_SCALE = 8, 10
UPSTREAM = "upstream-"
"""Starts the fingerprint of a generator that dyme does not run, and so has no adapters for."""


def is_upstream(fingerprint: str) -> bool:
    return fingerprint.startswith(UPSTREAM)


@dataclass(frozen=True)
class StyleLora:
    """A style LoRA that a request asks for, by its name in the operator's folder."""

    name: str
    scale: float = 1.0
    sha256: str = ""
    """The hash of the LoRA's file. It is empty in a request, and filled in by planning."""


@dataclass(frozen=True)
class Region:
    """A box in which an input picture shows a listed concept."""

    concept: str
    name: str
    box: tuple[int, int, int, int]
    """The box's left, top, right and bottom, in pixels of the output image."""


@dataclass(frozen=True)
class Edit:
    """The settings of img2img or inpainting. `image` and `mask` are hashes, not pixels."""

    image: str
    mask: str | None = None
    strength: float | None = None
    """The share of the denoising steps that run. At 1, the redrawn area starts from pure noise."""
    marked_by: Literal["white", "transparency"] = "white"
    """Whether the mask's white part or its transparent part is redrawn."""
    redrawn: tuple[Region, ...] = ()
    """The boxes around listed concepts, which start from noise whatever the mask or strength."""


@dataclass(frozen=True)
class Request:
    """The prompt and settings of one image. A field left as None takes the model's default."""

    prompt: str
    negative_prompt: str = ""
    seed: int = 0
    steps: int | None = None
    guidance_scale: float | None = None
    width: int | None = None
    height: int | None = None
    scheduler: SchedulerName | None = None
    weighted: bool = False
    """Whether `(word:1.3)` weights apply, and prompts are read past the encoder's token limit."""
    loras: tuple[StyleLora, ...] = ()
    edit: Edit | None = None
    lora_tenant: str | None = None
    """The tenant whose own style LoRAs `loras` may name, besides the shared ones."""
    speed: Speed | None = None
    """None takes the operator's default. A plan's request has the speed that it is drawn at."""
    reduced_to: tuple[int, int] | None = None
    """The width and height to which a server reduces the image, after the guard has seen it."""


@dataclass(frozen=True)
class ModelFacts:
    """A model's defaults and limits, by which a request is checked without loading the model."""

    name: str
    fingerprint: str
    width: int
    height: int
    size_step: int
    """Widths and heights must be multiples of this many pixels."""
    token_limit: int
    steps: int = 50
    guidance_scale: float = 7.5
    scheduler: SchedulerName = "ddim"
    schedulers: tuple[SchedulerName, ...] = ("ddim", "euler", "dpm++")
    """The names of the schedulers that can be built from the checkpoint's scheduler config."""
    embeds_guidance: bool = False
    """Whether the model takes the guidance scale as input and runs no CFG, like LCM and FLUX."""
    longest_side: int | None = None
    """The largest width or height in pixels, if the model has learned position embeddings."""
    strengths: tuple[float, float] = (0.8, 1.0)
    """The default strength for img2img, and the default for inpainting."""
    longest_edit: int = 50
    """The most steps to which an edit's schedule is lengthened. LCM's scheduler takes no more."""

    @property
    def is_upstream(self) -> bool:
        return is_upstream(self.fingerprint)

    def completed(self, request: Request) -> Request:
        """The request with the model's default in every field that it left open."""
        if (edit := request.edit) and edit.strength is None:
            request = replace(request, edit=replace(edit, strength=self.strengths[bool(edit.mask)]))
        unset = (field for field in DEFAULTED if getattr(request, field) is None)
        request = replace(request, **{field: getattr(self, field) for field in unset})
        return request if self.is_upstream else self._lengthened(request)

    def _lengthened(self, request: Request) -> Request:
        """Give an edit of less than one step a schedule whose last step is about its strength.

        A whole step of a short schedule would leave nothing of the picture. Two steps are the
        fewest that leave some, and SDXL's strength of 0.9999 is rounded since it means 1.
        """
        edit, steps = request.edit, request.steps
        if not (edit and edit.strength and steps) or steps * edit.strength >= 1:
            return request
        longest = max(self.longest_edit, steps, 2)
        steps = math.ceil(round(min(1 / edit.strength, longest), 2))
        return replace(request, steps=steps, edit=replace(edit, strength=1 / steps))

    def size_of(self, request: Request) -> tuple[int, int]:
        """The width and height that the request is drawn at."""
        return request.width or self.width, request.height or self.height

    def check(self, request: Request) -> None:
        """Raise BadRequest for the first field that this model cannot run."""
        for param in ("prompt", "negative_prompt"):
            if re.search("[\ud800-\udfff]", getattr(request, param)):
                raise BadRequest(param, "holds half of a surrogate pair. Send whole characters.")
        for param, size in {"width": request.width, "height": request.height}.items():
            if size is not None and (size <= 0 or size % self.size_step):
                raise BadRequest(param, f"must be a positive multiple of {self.size_step}.")
            if size and size > (self.longest_side or size):
                raise BadRequest(param, f"must be at most {self.longest_side} on this model.")
        width, height = self.size_of(request)
        follows_input = request.edit and not (request.width and request.height)
        if not follows_input and within_aspect_ratio(width, height) != (width, height):
            longer, shorter = ("width", "height") if width > height else ("height", "width")
            problem = f"must be at most {MAX_ASPECT_RATIO} times the {shorter}"
            raise BadRequest(longer, f"{problem}, and the size is {width}×{height}.")
        if request.steps is not None and not 1 <= request.steps < 1000:
            raise BadRequest("steps", "must be from 1 to 999.")
        if request.guidance_scale is not None and not 0 <= request.guidance_scale < math.inf:
            raise BadRequest("guidance_scale", "must be a number, 0 or more.")
        if request.scheduler not in (None, *self.schedulers):
            problem = f"must be one of {', '.join(self.schedulers)}."
            if request.scheduler in get_args(SchedulerName):
                problem += f" {request.scheduler} cannot be built from this checkpoint's config."
            raise BadRequest("scheduler", problem)
        if request.speed not in (None, *get_args(Speed)):
            raise BadRequest("speed", "must be exact or fast.")
        if not SEEDS.start <= request.seed < SEEDS.stop:
            raise BadRequest("seed", f"must be from 0 to {SEEDS[-1]}.")
        if (edit := request.edit) and edit.strength is not None and not 0 < edit.strength <= 1:
            raise BadRequest("strength", "must be above 0, and at most 1.")
        if request.loras and self.is_upstream:
            raise BadRequest("loras", "cannot be used, as another server draws for this one.")
        if len(request.loras) > MOST_LORAS:
            raise BadRequest("loras", f"may name at most {MOST_LORAS}.")
        if not all(abs(lora.scale) <= LARGEST_SCALE for lora in request.loras):
            raise BadRequest("loras", f"must have scales from -{LARGEST_SCALE} to {LARGEST_SCALE}.")
