"""Compares a picture's tiles with concepts' captions, for one judge and one bank. It draws nothing.

A concept's score is the cosine between its caption and the picture's best tile.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.concepts.nouns import common_nouns
from dyme.erasure.eligibility import is_for_name
from dyme.judge.bank import Bank
from dyme.judge.caption_table import LISTS_KEPT, CaptionTable
from dyme.judge.clip import Clip, Views
from dyme.judge.explanations import is_fragment, leads
from dyme.judge.hit import Hit, Origin
from dyme.judge.thresholds import Levels, Thresholds
from dyme.judge.views import SIDES, tiles
from dyme.judge.wording import caption, noun_caption
from dyme_adapters.release import Calibration, Release

LONGEST = 4
"""A picture is tiled as if its sides were at most this far apart, which bounds the tiles."""
SUITING = 0.98
"""With no bank, the quantile of the nouns' scores on a tile that a name must stand out from."""
LEVELS = len(Levels._fields)
"""The columns that follow the embedding in a caption's row."""


class Sighting(NamedTuple):
    """A concept that passed its threshold, and that nothing else explains."""

    concept: Concept
    hit: Hit
    cosine: float
    provisional: bool
    """Its threshold does not come from the model's own pictures of it."""


class CaptionScorer:
    """Finds concepts in pictures by their names. Threads share it."""

    def __init__(self, clip: Clip, bank: Bank | None, native: int | None) -> None:
        """`native` is the shorter side of the model's own pictures, if there is a model."""
        self.clip, self.bank, self._native = clip, bank, native
        self._sides = bank.sides if bank else SIDES
        scales = (f"{side:.2f}" for side in self._sides)
        self.fingerprint = "-".join([clip.fingerprint[:16], *scales])
        """A calibration holds for one network, at one set of scales."""
        self._captions = CaptionTable(caption, self._rows)
        self._lists: list[tuple[tuple[Concept, ...], Release | None, Thresholds]] = []

    def view(self, image: Image.Image, origin: Origin = "drawn") -> Views:
        """Tiles at the model's own scale, and for a judge that sees at any, at the picture's."""
        short = max(min(image.size), max(image.size) // LONGEST)
        native = self._native or short
        grids = [(short if origin == "foreign" else native, self._sides)]
        if len(self._sides) > 1:
            grids.append((short, (1,)))
            if short <= 2 * native:
                grids.append((native, self._sides))
        boxes = list(dict.fromkeys(box for grid in grids for box in tiles(*image.size, *grid)))
        return Views([box.within(*image.size) for box in boxes], self.clip.crops(image, boxes))

    def embedded(self, concepts: Sequence[Concept]) -> Tensor:
        """[concept, embedding], of their captions."""
        rows, places = self._captions.find(concepts)
        return rows[places, :-LEVELS]

    def best_view(self, views: Views, concepts: Sequence[Concept]) -> Tensor:
        """The embedding of the view that is most like any of the concepts."""
        return views.embeddings[(views.embeddings @ self.embedded(concepts).T).amax(1).argmax()]

    def calibration(self, concept: Concept, release: Release | None) -> Calibration | None:
        """The release's, if it was made by this judge and for this spelling."""
        entry = release and (release.entries.get(concept.id) or release.rejected.get(concept.id))
        if not entry or not is_for_name(entry, concept) or entry.kind != concept.kind:
            return None
        found = entry.calibration
        return found if found and found.judge == self.fingerprint else None

    def thresholds(
        self, concepts: Sequence[Concept], calibrations: Mapping[str, Calibration]
    ) -> Thresholds:
        """Those of a list, given the calibrations that some of it has, by id."""
        if not self.bank:
            return Thresholds.unbanked(len(concepts), self.clip)
        levels = _levels(*self._captions.find(concepts))
        return Thresholds.of(self.bank, levels, [calibrations.get(c.id) for c in concepts])

    def thresholds_under(self, concepts: Sequence[Concept], release: Release | None) -> Thresholds:
        """Those of a list, by a release's calibrations."""
        concepts = tuple(concepts)
        for listed, released, thresholds in self._lists:
            if released is release and (listed is concepts or listed == concepts):
                return thresholds
        found = {c.id: each for c in concepts if (each := self.calibration(c, release))}
        thresholds = self.thresholds(concepts, found)
        self._lists = [(concepts, release, thresholds), *self._lists][:LISTS_KEPT]
        return thresholds

    def sightings(
        self, views: Views, concepts: Sequence[Concept], thresholds: Thresholds
    ) -> list[Sighting]:
        """What the views of one picture show, the clearest first."""
        rows, places = self._captions.find(concepts)
        captions, places = rows[:, :-LEVELS], places.to(rows.device)
        by_view = views.embeddings @ captions.T  # [view, row]
        scores, best = (each[places] for each in by_view.max(0))
        if self.bank:
            centres, limits = _levels(rows, places).centre, thresholds.values
        else:  # with no ordinary pictures to go by, a name must stand out from the nouns
            nouns = views.embeddings @ self._nouns.T
            centres = nouns.median(1).values[best]
            limits = nouns.quantile(SUITING, 1)[best] + thresholds.values
        ratios = (scores - centres) / (limits - centres).clamp(min=1e-3)
        over = (ratios > 1).nonzero()[:, 0]
        over = over[ratios[over].argsort(descending=True)]

        ahead = leads(views.embeddings[best[over]], captions[places[over]], self._nouns)
        found = [
            at
            for at, leading in zip(over.tolist(), ahead >= thresholds.leads[over], strict=True)
            if leading or concepts[at].kind in ("object", "style")  # a noun can be their synonym
        ]
        # At one scale, or with no small tiles, one tile is all that a subject may have.
        if found and len(self._sides) > 1 and min(self._sides) < 1 / 2:
            likeliest = (views.embeddings @ self._nouns.T).amax(1)
            found = [
                at
                for at in found
                if not is_fragment(
                    views.boxes, by_view[:, places[at]], float(limits[at]), likeliest
                )
            ]
        return [
            Sighting(
                concepts[at],
                Hit(float(ratios[at]), views.boxes[int(best[at])]),
                float(scores[at]),
                provisional=not thresholds.calibrated[at],
            )
            for at in found
        ]

    def keep_only(self, concepts: Iterable[Concept]) -> None:
        """Free what was worked out for all other concepts."""
        self._captions.keep_only(concepts)
        self._lists = []

    def _rows(self, texts: Sequence[str]) -> Tensor:
        """[text, its embedding and then its levels]."""
        captions = self.clip.captions(texts)
        if not self.bank:
            return torch.column_stack([captions, captions.new_zeros(len(texts), LEVELS)])
        return torch.column_stack([captions, *Levels.of(self.bank, captions)])

    @cached_property
    def _nouns(self) -> Tensor:
        if self.bank:
            return self.bank.nouns
        return self.clip.captions([*map(noun_caption, common_nouns())])


def _levels(rows: Tensor, places: Tensor) -> Levels:
    return Levels(*rows[places, -LEVELS:].T)
