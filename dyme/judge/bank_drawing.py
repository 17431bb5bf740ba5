"""Has a model draw the judge's bank, and finds out on the way which nouns it really draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from PIL import Image
from torch import Tensor

from dyme.concepts.lexicon import zipf
from dyme.concepts.nouns import things
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.judge.bank import CAST, Bank, store_bank
from dyme.judge.clip import Clip
from dyme.judge.views import tiles, useful_sides
from dyme.judge.wording import noun_caption, nouns_prompt
from dyme.models.family import ModelFamily
from dyme.request import Request
from dyme_adapters.errors import DymeError
from dyme_adapters.store import Store

IMAGES = 64
EVERYDAY_ZIPF = 3.7
"""The least Zipf frequency of an everyday noun: five uses in a million words, as "clown" has."""
SCALE_SHARE = 0.6
"""Keep a scale at which the judge knows this share of what it knows at its best scale."""
Report = Callable[[int, int], None]
"""A callback that is told how many pictures have been drawn, and of how many."""


def draw_bank(clip: Clip, model: ModelFamily, store: Store, report: Report | None = None) -> Bank:
    """Draws a picture for each of the nouns that differ most, and keeps the bank in `store`.

    To a real judge those are rare words, such as "lox". If the first half shows that the model
    does not draw them, the second half asks for what it drew instead, among everyday nouns.
    """
    tell, words = report or (lambda done, total: None), things()
    tell(0, IMAGES)
    drawn = _Pictures(clip, model, store, words, clip.captions([*map(noun_caption, words)]), tell)
    casts = [[word] for word in _most_varied(drawn.nouns, IMAGES)]
    drawn.add(casts[: IMAGES // 2])
    first = drawn.bank(drawn.sides)
    drawn.add(casts[IMAGES // 2 :] if first.draws_its_nouns else _everyday_casts(first, drawn))
    banks = {side: drawn.bank([side]) for side in drawn.sides}
    known = {side: len({*b.known.tolist(), *b.drawn.values()}) for side, b in banks.items()}
    sides = [side for side in known if known[side] >= SCALE_SHARE * max(known.values())]
    return store_bank(drawn.bank(sides), clip, model, store)


@dataclass
class _Pictures:
    """The bank's pictures so far, with the judge's views of each at every useful scale."""

    clip: Clip
    model: ModelFamily
    store: Store
    words: Sequence[str]
    nouns: Tensor  # [word, embedding]
    report: Report
    tried: int = 0
    casts: list[Sequence[int]] = field(default_factory=list)
    images: list[Image.Image] = field(default_factory=list)
    views: list[dict[float, Tensor]] = field(default_factory=list)

    @property
    def sides(self) -> list[float]:
        return useful_sides(min(self.model.facts.width, self.model.facts.height), self.clip.pixels)

    def add(self, casts: Sequence[Sequence[int]]) -> None:
        """Draws a picture for each cast, which holds the places of its words."""
        model, size = self.model, (self.model.facts.width, self.model.facts.height)
        boxes = {side: tiles(*size, min(size), [side]) for side in self.sides}
        prompts = (nouns_prompt([self.words[word] for word in cast]) for cast in casts)
        work = [(Request(text, seed=n), Erasure()) for n, text in enumerate(prompts, self.tried)]
        for cast, run in zip(casts, Engine(model, self.store).run_all(work), strict=True):
            if image := model.decode([run.latents], checked=False)[0].image:
                views = self.clip.crops(image, [box for each in boxes.values() for box in each])
                self.views.append(
                    dict(zip(boxes, views.split([*map(len, boxes.values())]), strict=True))
                )
                self.casts.append(cast)
                self.images.append(image)
            self.tried += 1
            self.report(self.tried, IMAGES)
        if len(self.images) < self.tried / 2:
            raise DymeError("The model draws NaN for ordinary prompts. Try --dtype float32.")

    def bank(self, sides: Sequence[float]) -> Bank:
        asked = torch.tensor([([*cast] * CAST)[:CAST] for cast in self.casts])
        views = torch.stack([torch.cat([each[side] for side in sides]) for each in self.views])
        device = self.nouns.device
        return Bank(self.words, self.nouns, asked.to(device), views, tuple(sides), self.clip.scale)


def _everyday_casts(bank: Bank, drawn: _Pictures) -> list[list[int]]:
    """Casts for the rest of the bank, led by the judge's names for what it has seen so far."""
    count, names = IMAGES - drawn.tried, _names_seen(bank, drawn)
    everyday = [at for at, word in enumerate(bank.words) if zipf(word) >= EVERYDAY_ZIPF]
    varied = [everyday[at] for at in _most_varied(bank.nouns[everyday], CAST * count)]
    words = [*names, *(word for word in varied if word not in names)][: CAST * count] * count
    return [list(dict.fromkeys(words[first::count][:CAST])) for first in range(count)]


def _names_seen(bank: Bank, drawn: _Pictures) -> list[int]:
    """One noun for each thing in the pictures, the clearest first. A backdrop's colour is none."""
    margins, best = (bank.scores(bank.nouns) - bank.medians).max(1)
    names: list[int] = []
    for picture in margins.argsort(descending=True).tolist():
        if not bank.shows(bank.views[picture], bank.nouns[names]).any():
            flat = drawn.clip.images([drawn.images[picture].resize((1, 1))])
            if not bank.shows(flat, bank.nouns[best[picture, None]]):
                names.append(int(best[picture]))
    return names


def _most_varied(nouns: Tensor, count: int) -> list[int]:
    """The places of `count` nouns, by farthest-point sampling of their embeddings."""
    chosen, nearest = [0], nouns @ nouns[0]
    while len(chosen) < count:
        chosen.append(int(nearest.argmin()))
        nearest = nearest.maximum(nouns @ nouns[chosen[-1]])
    return chosen
