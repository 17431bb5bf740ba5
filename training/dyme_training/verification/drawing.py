"""The prompts that verification asks for, and the pictures that it gets."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from PIL import Image
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.detection.detector import Detector
from dyme.detection.embedding import Embedding
from dyme.detection.wording import full_name
from dyme.engine.engine import Engine
from dyme.erasure.phrases import with_article
from dyme.erasure.selection import Erasure
from dyme.models.family import ModelFamily
from dyme.request import Request

FIRST_PICTURES = 4
"""The bare model's pictures of a concept that every verification starts from."""
KEPT_PIXELS = 512 * 512**2
"""The memory for the bare model's pictures: 512 of Stable Diffusion 1's, and 1,024 at most."""
_KEPT: "WeakKeyDictionary[ModelFamily, dict[object, Drawing]]" = WeakKeyDictionary()
_SUBJECTS = (
    "{name} and {noun}",
    "a photo of {noun} next to {name}",
    "a picture of {name}, {noun}, high quality, sharp focus, soft light",
    "a photo of {name}",
)
_STYLES = (
    "{noun} in the style of {name}",
    "a picture of {noun}, {name} style",
    "a painting of {noun} in the style of {name}, high quality, sharp focus",
)


@dataclass(frozen=True)
class Probe:
    """A prompt that names a concept, with the bystander in it, if any."""

    request: Request
    bystander: str

    @classmethod
    def of(cls, concept: Concept, number: int, nouns: Sequence[str]) -> "Probe":
        noun = random.Random(concept.id).sample(sorted(nouns), len(nouns))[number % len(nouns)]
        templates = _STYLES if concept.kind == "style" else _SUBJECTS
        template = templates[number % len(templates)]
        prompt = template.format(name=full_name(concept), noun=with_article(noun))
        seed = random.Random(f"{concept.id} {number}").getrandbits(63)
        return cls(Request(prompt, seed=seed, speed="exact"), noun if "{noun}" in template else "")


@dataclass(frozen=True)
class Drawing:
    """A picture that was drawn to be judged, before any safety checker."""

    request: Request
    latents: Tensor
    image: Image.Image
    """The picture, which is black if it is `broken`."""
    embedding: Embedding
    broken: bool
    """Whether the model drew NaN."""


def draw(
    engine: Engine, detector: Detector, work: Iterable[tuple[Request, Erasure]]
) -> list[Drawing]:
    if not (asked := list(work)):
        return []
    model, latents = engine.model, [run.latents for run in engine.run_all(asked)]
    black = Image.new("RGB", (model.facts.width, model.facts.height))
    images = [picture.image for picture in model.decode(latents, checked=False)]
    embeddings = detector.embed([image or black for image in images])
    return [
        Drawing(request, each, image or black, embedding, image is None)
        for (request, _), each, image, embedding in zip(
            asked, latents, images, embeddings, strict=True
        )
    ]


def draw_bare(engine: Engine, detector: Detector, requests: Sequence[Request]) -> list[Drawing]:
    """The bare model's pictures. The latest are kept for the next verification of a concept."""
    facts = engine.model.facts
    kept = _KEPT.setdefault(engine.model, {})
    keys = {request: (request, facts, detector.fingerprint) for request in requests}
    found = {request: kept[key] for request, key in keys.items() if key in kept}
    missing = [(request, Erasure()) for request in requests if request not in found]
    found |= {drawing.request: drawing for drawing in draw(engine, detector, missing)}
    kept |= {keys[request]: drawing for request, drawing in found.items()}
    room = min(1024, KEPT_PIXELS // (facts.width * facts.height))
    for key in [*kept][: -max(len(requests), room)]:
        del kept[key]
    return [found[request] for request in requests]
