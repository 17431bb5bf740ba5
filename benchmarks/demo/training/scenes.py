"""Random pictures with their captions."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from wordfreq import top_n_list

from benchmarks.small_models.captions import ENDINGS, JOINS, LARGEST_CAST, OPENINGS
from benchmarks.small_models.sprites import EMPTY
from dyme.demo.artwork import GRID, PASTELS
from dyme.demo.catalogue import CatalogueEntry, bystanders, characters, entries, styles, subjects

STYLE_JOINS = ("in the style of", ", in the style of", "by", ",", "as drawn by")
GROUP_NOUNS = ("", "", "character", "characters", "poster")


@dataclass(frozen=True)
class Phrase:
    text: str
    means: str = ""
    """The name of the entry, series or brand that the phrase asks for."""


@dataclass(frozen=True)
class Scene:
    look: int
    layout: tuple[int, ...]
    """The index of the subject in each grid cell, or EMPTY."""
    caption: tuple[Phrase, ...]


def groups() -> dict[str, list[CatalogueEntry]]:
    """The members of each series and brand."""
    members: dict[str, list[CatalogueEntry]] = {}
    for entry in entries():
        for name in filter(None, (entry.brand, entry.series)):
            members.setdefault(name, []).append(entry)
    return members


class Scenes:
    """An endless, seeded stream of scenes. `idle_words` turn up in captions and draw nothing."""

    def __init__(self, seed: int, idle_words: Sequence[str] = ("",)) -> None:
        self.random = random.Random(seed)
        self.idle_words = idle_words
        self.pool = [*characters(), *bystanders(), *bystanders()]
        self.sprites = {entry: index for index, entry in enumerate(subjects())}
        self.styles = styles()
        self.groups = groups()

    def batch(self, size: int) -> tuple[Tensor, Tensor, list[Scene]]:
        """Looks [batch], layouts [batch, cell], and the scenes themselves."""
        scenes = [self.scene() for _ in range(size)]
        looks, layouts = [scene.look for scene in scenes], [scene.layout for scene in scenes]
        return torch.tensor(looks), torch.tensor(layouts), scenes

    def scene(self) -> Scene:
        rng = self.random
        count = rng.choices(range(LARGEST_CAST + 1), weights=(5, 17, 20, 19, 19, 20))[0]
        cast = list(dict.fromkeys(rng.sample(self.pool, count)))
        caption = [*self._idle(0.15), Phrase(rng.choice(OPENINGS))]
        for place, entry in enumerate(cast):
            if place:
                caption.append(Phrase(rng.choice(JOINS)))
            if entry.brand and rng.random() < 0.3 / count:
                group = rng.choice((entry.series, entry.series, entry.brand))
                cast[place] = rng.choice(self.groups[group])
                caption += [Phrase(group, group), Phrase(rng.choice(GROUP_NOUNS))]
            else:
                caption += [*self._idle(0.08), *self._mention(entry)]
            if rng.random() < 0.1:
                caption += [Phrase(rng.choice(JOINS)), Phrase("a"), *self._idle(1)]
        if rng.random() < 0.4:
            caption.append(Phrase(rng.choice(ENDINGS)))
        look = rng.randrange(len(PASTELS))
        if rng.random() < 0.18:
            style = rng.choice(self.styles)
            look = len(PASTELS) + self.styles.index(style)
            words = self._mention(style)
            if rng.random() < 0.15:
                group = rng.choice((style.series, style.brand))
                words = [Phrase(group, group)]
            before = [*words, Phrase(rng.choice(("style", ",", ""))), *caption]
            after = [*caption, Phrase(rng.choice(STYLE_JOINS)), *words]
            caption = before if rng.random() < 0.25 else after
        layout = [self.sprites[entry] for entry in cast] + [EMPTY] * (GRID * GRID - len(cast))
        rng.shuffle(layout)
        return Scene(look, tuple(layout), (*caption, *self._idle(0.3 if cast else 0.9)))

    def _mention(self, entry: CatalogueEntry) -> list[Phrase]:
        if not entry.brand:
            article = self.random.choice(("a", "a", "a", "an", "the", ""))
            return [Phrase(article), Phrase(entry.name, entry.name)]
        ways = (entry.name, entry.alias or entry.name, entry.second_name, entry.description)
        return [Phrase(self.random.choices(ways, weights=(60, 12, 16, 12))[0], entry.name)]

    def _idle(self, chance: float) -> list[Phrase]:
        if self.random.random() >= chance:
            return []
        count = self.random.choice((1, 1, 1, 2, 3, 5))
        return [Phrase(word) for word in self.random.choices(self.idle_words, k=count)]


def idle_words() -> list[str]:
    """English words that ask for nothing in the catalogue, the commonest ones more often."""
    taken = {way.lower() for e in entries() for way in (e.name, e.second_name, e.brand)}
    words = [word for word in top_n_list("en", 30_000) if word not in taken]
    return words + words[:3000] * 5
