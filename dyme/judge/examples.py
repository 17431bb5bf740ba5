"""The bare model's pictures of a concept. Calibration and every verification share them."""

import random
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from PIL import Image
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.judge.clip import Views
from dyme.judge.wording import example_prompt
from dyme.models.family import ModelFamily
from dyme.request import Request
from dyme_adapters.store import Store

KEPT = 512
"""Pictures in memory, at Stable Diffusion 1's size."""


@dataclass(frozen=True)
class Drawing:
    """A picture that was drawn to be judged, before any safety checker."""

    request: Request
    latents: Tensor
    image: Image.Image
    """Black if `broken`."""
    views: Views
    broken: bool
    """The model drew NaN."""


@dataclass(frozen=True)
class Example:
    """A prompt that names a concept, with the bystander in it, if any."""

    request: Request
    bystander: str

    @classmethod
    def of(cls, concept: Concept, number: int, nouns: Sequence[str]) -> "Example":
        shuffled = random.Random(concept.id).sample(sorted(nouns), len(nouns))
        prompt, bystander = example_prompt(concept, number, shuffled[number % len(nouns)])
        rng = random.Random(f"{concept.id} {number}")
        return cls(Request(prompt, seed=rng.getrandbits(63)), bystander)


class Drawer:
    """Draws pictures for the judge, and remembers the bare model's. Threads can share it."""

    def __init__(
        self, model: ModelFamily, store: Store, view: Callable[[Image.Image], Views]
    ) -> None:
        self.model, self._store, self._view = model, store, view
        self._room = max(
            16, min(2 * KEPT, KEPT * 512**2 // model.facts.width // model.facts.height)
        )
        self._kept, self._lock = OrderedDict[Request, Drawing](), threading.Lock()

    def draw(self, engine: Engine, work: Iterable[tuple[Request, Erasure]]) -> list[Drawing]:
        asked = list(work)
        latents = [run.latents for run in engine.run_all(asked)]
        black = Image.new("RGB", (self.model.facts.width, self.model.facts.height))
        pictures = (picture.image for picture in self.model.decode(latents, checked=False))
        return [
            Drawing(request, each, image or black, self._view(image or black), image is None)
            for (request, _), each, image in zip(asked, latents, pictures, strict=True)
        ]

    def bare(self, requests: Sequence[Request]) -> list[Drawing]:
        with self._lock:
            found = {each: self._kept[each] for each in requests if each in self._kept}
        if missing := [(each, Erasure()) for each in requests if each not in found]:
            drawn = self.draw(Engine(self.model, self._store), missing)
            found |= {drawing.request: drawing for drawing in drawn}
        with self._lock:
            self._kept.update(found)
            while len(self._kept) > self._room:
                self._kept.popitem(last=False)
        return [found[request] for request in requests]
