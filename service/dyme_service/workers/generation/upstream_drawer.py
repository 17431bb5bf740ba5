"""Draws a worker's images through an upstream, and pays for each of them only once."""

import asyncio
import io
from dataclasses import dataclass, replace

from PIL import Image, ImageOps

from dyme.blame import PhraseResponses
from dyme.concepts.concept import Concept
from dyme.erasure.filtering import FilteredPlan, filtered_plan
from dyme.erasure.guard import MAX_REDRAWS
from dyme.erasure.selection import Erasure
from dyme.inputs import InputPicture
from dyme.models.decoder import Picture
from dyme.pictures import BadPicture, read_picture
from dyme.request import Request
from dyme_adapters.release import Release
from dyme_service.errors import UpstreamFailed
from dyme_service.jobs.params import GenerationParams
from dyme_service.settings import Settings
from dyme_service.workers.upstream import Fields, Files, Upstream

MAX_DRAWINGS = MAX_REDRAWS + 3
"""The most pictures asked for one image: the first, the guard's, and two for new takedowns."""
IGNORED = ("scheduler", "speed", "weighted")
"""The fields of a request for which OpenAI's routes have no name."""
UNSEEDED = "The upstream took no seed, so this picture cannot be drawn again."


@dataclass
class UpstreamDrawer:
    upstream: Upstream
    responses: PhraseResponses
    settings: Settings
    slots: int = 8
    broken: bool = False

    def __post_init__(self) -> None:
        self.facts = self.settings.upstream_facts

    def begin(self, params: GenerationParams, index: int) -> "UpstreamDrawing":
        return UpstreamDrawing(self, params)

    def blamed_words(self, prompt: str, concept: Concept, release: Release) -> str:
        return self.responses.strongest(concept, prompt)


class UpstreamDrawing:
    """It keeps each call, so that a job which waits out an outage asks for no picture twice."""

    share_done = 0.0

    def __init__(self, drawer: UpstreamDrawer, params: GenerationParams) -> None:
        self._upstream, self._responses = drawer.upstream, drawer.responses
        self._settings, self._params = drawer.settings, params
        self._calls: dict[Request, asyncio.Task[Picture]] = {}

    def plan(
        self, request: Request, erasure: Erasure, picture: InputPicture | None
    ) -> FilteredPlan:
        # The upstream sizes an edit, so only a size that the caller gave is asked for.
        width, height = self._params.width, self._params.height
        request = replace(request, width=width or height, height=height or width)
        similar = self._settings.substitute == "similar"
        return filtered_plan(request, erasure, picture, responses=self._responses, similar=similar)

    async def draw(self, ready: FilteredPlan) -> Picture:
        if (request := ready.plan.request) not in self._calls:
            if len(self._calls) == MAX_DRAWINGS:
                raise UpstreamFailed("The list kept changing while it was drawn. Send it again.")
            self._calls[request] = asyncio.create_task(self._drawn(request, ready.picture))
        return await asyncio.shield(self._calls[request])

    def close(self) -> None:
        for call in self._calls.values():
            call.cancel()

    async def _drawn(self, request: Request, picture: InputPicture | None) -> Picture:
        files = await asyncio.to_thread(_files, picture) if picture else {}
        file, omitted = await self._upstream.picture(self._fields(request), files)
        try:
            limits = self._settings.picture_limits
            image = await asyncio.to_thread(read_picture, file, "picture", limits)
        except BadPicture as error:
            raise UpstreamFailed(f"The upstream's reply cannot be used. {error}") from None
        warnings = [f"{name} was ignored." for name in IGNORED if getattr(request, name)]
        warnings += [UNSEEDED] * ("seed" in omitted)
        return Picture(image, warnings=tuple(warnings))

    def _fields(self, request: Request) -> Fields:
        """The request in OpenAI's terms, and for the rest in those of vLLM-Omni and SGLang."""
        fields = {
            **dict(self._params.passed_on),
            "model": self._settings.upstream_model,
            "prompt": request.prompt,
            "response_format": "b64_json",
            "size": request.width and f"{request.width}x{request.height}",
            "seed": request.seed,
            "negative_prompt": request.negative_prompt or None,
            "num_inference_steps": request.steps,
            "guidance_scale": request.guidance_scale,
            "strength": request.edit.strength if request.edit else None,
        }
        return {name: value for name, value in fields.items() if value is not None}


def _files(picture: InputPicture) -> Files:
    """An edit's files. OpenAI redraws what is clear in `mask`; vLLM-Omni, white in `mask_image`."""
    images = {"image": picture.image}
    if picture.mask:
        images |= {"mask": Image.new("RGBA", picture.mask.size), "mask_image": picture.mask}
        images["mask"].putalpha(ImageOps.invert(picture.mask))
    return {name: _png(image) for name, image in images.items()}


def _png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()
