"""What is ordinary, for one model and one judge: nouns, and the model's pictures of some."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from dyme.concepts.nouns import common_nouns, things
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.judge.clip import Clip
from dyme.judge.views import SIDES, tiles
from dyme.models.family import ModelFamily
from dyme.request import Request
from dyme_adapters.errors import DymeError, NotStored
from dyme_adapters.store import Store

FORMAT = 2
IMAGES = 64
CONVERGED = 20
"""The steps past which a picture changes too little to matter here."""
STRAYS = 2
"""The pictures that may show a thing by chance. The next best is its rival."""
RECOGNISED = 1.5
"""In logits: how far a noun's own picture must stand above that rival."""
Report = Callable[[int, int], None]
"""Told how many pictures have been drawn, and of how many."""


@dataclass(frozen=True, eq=False)
class Bank:
    """The judge's embeddings of nouns, and of the views of a picture for each of a few."""

    words: Sequence[str]
    nouns: Tensor  # [word, embedding]
    asked: Tensor  # [picture]: the index of its word
    views: Tensor  # [picture, view, embedding]
    sides: tuple[float, ...]
    """The scales at which this judge recognises what this model draws."""
    scale: float
    """The judge's logits for one unit of cosine."""
    format: int = FORMAT

    def word_of(self, picture: int) -> str:
        return self.words[int(self.asked[picture])]

    def scores(self, captions: Tensor) -> Tensor:
        """[picture, caption]: the cosine of each picture's best view."""
        return (self.views @ captions.T).amax(1)

    def levels(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """For each caption, the score of the median picture and that of its rival."""
        ranked = scores.sort(0, descending=True).values
        return ranked[len(ranked) // 2], ranked[min(STRAYS, len(ranked) - 1)]

    @cached_property
    def known(self) -> Tensor:
        """The pictures that show their word, which the model so draws and the judge sees."""
        scores = self.scores(self.nouns[self.asked])
        return (scores.diag() - self.levels(scores)[1] > RECOGNISED / self.scale).nonzero()[:, 0]

    @cached_property
    def typical(self) -> tuple[float, float]:
        """How far above the median picture a known word's rival scores, and its own picture."""
        if not len(self.known):
            return RECOGNISED / self.scale, 5 * RECOGNISED / self.scale
        scores = self.scores(self.nouns[self.asked])
        centre, rival = self.levels(scores)
        rival, own = ((each - centre)[self.known].median() for each in (rival, scores.diag()))
        return float(rival), float(own)


def noun_caption(noun: str) -> str:
    return f"a photo of the {noun}"


def stored_bank(
    clip: Clip, model: ModelFamily | None, stores: Sequence[Store], least_format: int = 1
) -> Bank | None:
    """A bank that suits the model's sampling, in the newest format. With no model, any model's."""
    for format in range(FORMAT, least_format - 1, -1):
        for store in stores:
            for key in sorted(store.bucket.keys("banks")):
                if _suits(key, format, clip, model):
                    with suppress(NotStored, SafetensorError):
                        return _read(store.bucket.get(key), clip)
    return None


def draw_bank(clip: Clip, model: ModelFamily, store: Store, report: Report | None = None) -> Bank:
    """Draws a picture for each of the nouns that differ most, and keeps the bank in `store`."""
    tell, words = report or (lambda done, total: None), things()
    tell(0, IMAGES)
    nouns = clip.captions([*map(noun_caption, words)])
    asked = _most_varied(nouns, IMAGES)
    work = ((Request(noun_caption(words[word]), seed=n), Erasure()) for n, word in enumerate(asked))
    size = model.facts.width, model.facts.height
    boxes, seen = [tiles(*size, min(size), [side]) for side in SIDES], {}
    for done, sequence in enumerate(Engine(model, store).run_all(work)):
        (picture,) = model.decode([sequence.latents], checked=False)
        if picture.image:
            seen[asked[done]] = [clip.crops(picture.image, each) for each in boxes]
        tell(done + 1, IMAGES)
    if len(seen) < IMAGES / 2:
        raise DymeError("The model draws NaN for ordinary prompts. Try --dtype float32.")
    drawn = torch.tensor(list(seen), device=clip.device)
    views = dict(zip(SIDES, map(torch.stack, zip(*seen.values(), strict=True)), strict=True))
    known = {s: len(Bank(words, nouns, drawn, v, (s,), clip.scale).known) for s, v in views.items()}
    sides = [side for side in SIDES if known[side] >= 0.6 * max(known.values())]
    parts = {
        "words": torch.frombuffer(bytearray(" ".join(words), "ascii"), dtype=torch.uint8),
        "nouns": nouns.half(),
        "asked": drawn,
        "views": torch.cat([views[side] for side in sides], 1).half(),
        "sides": torch.tensor(sides, dtype=torch.float32),
    }
    store.bucket.put(_keys(FORMAT, clip, model)[0], data := safetensors.torch.save(parts))
    return _read(data, clip)


def _most_varied(nouns: Tensor, count: int) -> list[int]:
    """Each is the least like those before it, so few pictures cover what the judge tells apart."""
    chosen, nearest = [0], nouns @ nouns[0]
    while len(chosen) < count:
        chosen.append(int(nearest.argmin()))
        nearest = nearest.maximum(nouns @ nouns[chosen[-1]])
    return chosen


def _keys(format: int, clip: Clip, model: ModelFamily) -> list[str]:
    """Fewer steps leave a picture unfinished, and guidance ruins it on a model that wants none."""
    facts = model.facts
    pair = f"banks/{format}-{facts.fingerprint[:16]}-{clip.fingerprint[:16]}"
    guided = "guided" if facts.guidance_scale > 1 else "unguided"
    enough = range(min(facts.steps, CONVERGED), CONVERGED + 1)
    return [*(f"{pair}-{guided}-{steps}.safetensors" for steps in enough), f"{pair}.safetensors"]


def _suits(key: str, format: int, clip: Clip, model: ModelFamily | None) -> bool:
    if model:
        return key in _keys(format, clip, model)
    return key.startswith(f"banks/{format}-") and f"-{clip.fingerprint[:16]}" in key


def _read(data: bytes, clip: Clip) -> Bank:
    parts = {name: part.to(clip.device) for name, part in safetensors.torch.load(data).items()}
    nouns = parts["nouns"].float()
    if "views" not in parts:  # format 1: whole pictures of a seeded sample of the commonest nouns
        images = parts["images"].float()[:, None]
        asked = torch.tensor(random.Random(0).sample(range(len(nouns)), len(images)))
        return Bank(common_nouns(), nouns, asked.to(clip.device), images, (1,), clip.scale, 1)
    words, sides = bytes(parts["words"].tolist()).decode().split(), parts["sides"].tolist()
    return Bank(words, nouns, parts["asked"], parts["views"].float(), tuple(sides), clip.scale)
