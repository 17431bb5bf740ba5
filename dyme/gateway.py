"""The guard around a generator that dyme does not run: any diffusers pipeline, or a function."""

import re
import secrets
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import DiffusionPipeline
from PIL import Image
from torchvision.transforms.v2.functional import to_image, to_pil_image

from dyme import demo
from dyme.arguments import checked
from dyme.blame import PhraseResponses
from dyme.checker import Checker
from dyme.concepts.segments import unprotected_text
from dyme.detection.results import DEFAULT_FALSE_ALARMS, DEFAULT_JUDGE
from dyme.erasure.filtering import FilteredPlan, filtered_plan
from dyme.erasure.planning import Substitute
from dyme.errors import SHOWS, BadRequest, InputBlocked, quoted
from dyme.generator import Generation, Hits, Rules
from dyme.inputs import InputPicture
from dyme.models.decoder import Picture
from dyme.offline import Result, generate_all
from dyme.pictures import accepted, picture_bytes, read_picture
from dyme.request import Edit, Request

UNGUARDABLE = {
    "generator|latents": "Give seed, since a picture with a hit is drawn again from another.",
    "(pooled_)?prompt_embeds": "Give the prompt as text, so that its names can be read.",
    "(ip_adapter_)?image_embeds": "Give the picture itself, so that the judge can look at it.",
}
"""Patterns for the arguments of diffusers that the gateway refuses, each with the way out."""
FURTHER_PROMPTS = ("prompt_2", "prompt_3")


class Gateway:
    """Takes a list's names out of each prompt, and has the judge look at each picture.

    `draw` is a diffusers pipeline, or a function `draw(prompt, seed, **rest)` that gives a PIL
    image. The other arguments are those of `Checker`, and `substitute` is that of `Pipeline`.
    """

    @checked
    def __init__(
        self,
        draw: Callable[..., Any],
        concepts: str | Path = demo.CONCEPTS,
        store: str | Path | None = None,
        *,
        judge: str | None = None,
        false_alarms: float = DEFAULT_FALSE_ALARMS,
        licensed: Sequence[str] = (),
        substitute: Substitute = "absence",
        embedder: str = "auto",
        device: str = "auto",
    ) -> None:
        self._draw = draw
        if isinstance(draw, DiffusionPipeline):
            self._draw = partial(_called, draw)
            # The demo's judge, which goes with the demo's list, knows only the demo's pictures.
            is_demo = Path(draw.name_or_path or "").resolve() == demo.MODEL.resolve()
            judge = judge or (None if is_demo else DEFAULT_JUDGE)
        self._name = getattr(draw, "name_or_path", "") or getattr(
            draw, "__name__", type(draw).__name__
        )
        self._checker = checker = Checker(
            concepts,
            store,
            judge=judge,
            false_alarms=false_alarms,
            licensed=licensed,
            embedder=embedder,
            device=device,
        )
        for warning in checker.warnings:
            warnings.warn(warning, stacklevel=3)
        self._rules = Rules(checker.hierarchy, checker.resolve, None)
        self._judge = None if judge == "none" else checker.detector
        self._responses, similar = PhraseResponses(self._judge), substitute == "similar"
        self._plan = partial(filtered_plan, responses=self._responses, similar=similar)

    @checked
    def __call__(self, prompt: str, *, seed: int | None = None, **rest: Any) -> Result:
        """Draw one image, or raise ConceptRefused or OutputBlocked. `rest` goes to `draw`."""
        seed = secrets.randbits(31) if seed is None or seed == -1 else seed
        rest = {name: self._admitted(name, value) for name, value in rest.items()}
        picture = _edited_picture(rest)

        def draw(plans: Iterable[FilteredPlan]) -> list[Picture]:
            return [self._drawn(each, rest) for each in plans]

        has_input = any(_pictures(name, value) for name, value in rest.items())
        request = Request(prompt, seed=seed, edit=Edit("") if has_input else None)
        generation = Generation(request, picture)
        look = self._look if self._judge else None
        (outcome,) = generate_all([generation], self._rules, self._plan, draw, look)
        return Result.of(outcome, seed, self._name)

    def _admitted(self, name: str, value: Any) -> Any:
        """An argument as it may go to the generator. Only `image` can be painted over."""
        for pattern, advice in UNGUARDABLE.items():
            if value is not None and re.fullmatch(pattern, name):
                raise BadRequest(name, f"cannot go through the gateway. {advice}")
        if name == "num_images_per_prompt" and value != 1:
            raise BadRequest(name, "must be 1. Call the gateway once for each image.")
        if name in FURTHER_PROMPTS and value is not None:
            if not isinstance(value, str):
                raise BadRequest(name, "must be one text.")
            subset = self._checker.resolve(value)
            subset = self._rules.left_to_the_guard(subset) if self._judge else subset
            return self._plan(Request(value), self._rules.erasure(subset), None).plan.request.prompt
        is_painted_over = name == "image" and isinstance(value, Image.Image)
        if self._judge and "mask" not in name and not is_painted_over:
            for picture in _pictures(name, value):
                if hits := self._look(_as_image(name, picture)):
                    names = quoted([self._checker.hierarchy[id].name for id in hits])
                    raise InputBlocked(f"{SHOWS} {names}. Give another {name}.")
        return value

    def _drawn(self, filtered: FilteredPlan, rest: dict[str, Any]) -> Picture:
        request, picture = filtered.plan.request, filtered.picture
        if picture and request.edit and request.edit.redrawn:
            mask = {"mask_image": picture.mask} if picture.mask else {}
            rest = rest | {"image": picture.image} | mask
        image = self._draw(request.prompt, request.seed, **rest)
        if not isinstance(image, Image.Image):
            raise BadRequest("draw", f"must give a PIL image, and gave a {type(image).__name__}.")
        return Picture(image)

    def _look(self, image: Image.Image, prompt: str = "") -> Hits:
        assert self._judge
        checker, (embedding,) = self._checker, self._judge.embed([accepted(image, "image")])
        words = unprotected_text(checker.resolve(prompt).segments)
        return self._responses.detected(checker.detect, embedding, words, checker.hierarchy).hits


def _called(pipeline: DiffusionPipeline, prompt: str, seed: int, **rest: Any) -> Any:
    return pipeline(prompt=prompt, generator=torch.Generator().manual_seed(seed), **rest)[0][0]


def _edited_picture(rest: dict[str, Any]) -> InputPicture | None:
    """The `image` and `mask_image` of a call, if it has one picture as its `image`."""
    if not isinstance(image := rest.get("image"), Image.Image):
        return None
    image, mask = accepted(image, "image"), rest.get("mask_image")
    if not isinstance(mask, Image.Image):
        return InputPicture(image, None)
    return InputPicture(image, mask.convert("L").resize(image.size))


def _pictures(name: str, value: Any) -> list[Any]:
    """The pictures in an argument's nested lists. Its name says whether any but PIL's are such."""
    is_array = "image" in name and isinstance(value, np.ndarray | torch.Tensor)
    if isinstance(value, list | tuple) or (is_array and value.ndim > 3):
        return [picture for each in value for picture in _pictures(name, each)]
    is_file = name.endswith(("image", "images")) and not isinstance(value, int | float | None)
    return [value] if is_array or is_file or isinstance(value, Image.Image) else []


def _as_image(name: str, picture: Any) -> Image.Image:
    """Read a file, or an array as diffusers does, with floats from 0, or from -1, to 1.

    numpy's is [height, width, channel], and torch's is [channel, height, width].
    """
    if isinstance(picture, Image.Image):
        return picture
    if isinstance(picture, str | Path):
        return read_picture(picture_bytes(Path(picture)), f"{name} {picture}")
    if isinstance(picture, bytes):
        return read_picture(picture, name)
    if not isinstance(picture, np.ndarray | torch.Tensor):
        raise BadRequest(name, "must be a PIL image, an array, or a file's path or bytes.")
    pixels = picture if isinstance(picture, torch.Tensor) else to_image(picture)
    if pixels.ndim < 2 or (pixels.ndim == 3 and len(pixels) not in (1, 3)):
        raise BadRequest(name, "must be RGB or grey, for the judge to look at. Latents are not.")
    if pixels.is_floating_point():
        pixels = (pixels / 2 + 0.5 if pixels.min() < 0 else pixels).float().clamp(0, 1)
    return to_pil_image(pixels.cpu())
