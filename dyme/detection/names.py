"""Listed names in a judge's space, kept so that a list that grows costs only its new names."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from dyme.detection.scoring import Space

BATCH = 256
"""The captions that are scored against the background at once. More would not fit a CPU's cache."""


class NameTable:
    """Each caption's whitened vector and its scores in the background, as one float16 row."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self._rows = torch.empty(0, dtype=torch.half)  # [caption, dimension + picture]

    def get(
        self, texts: Sequence[str], space: Space, embed: Callable[[Sequence[str]], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """[text, dimension] and [text, picture], as copies. `embed` is given the new texts."""
        pictures, _, dimension = space.innocents.shape
        if new := [*dict.fromkeys(text for text in texts if text not in self._places)]:
            vectors, had = embed(new), len(self._rows)
            rows = torch.empty(had + len(new), dimension + pictures, dtype=torch.half)
            rows[:had] = self._rows.view(had, rows.shape[1])
            for part, into in zip(vectors.split(BATCH), rows[had:].split(BATCH), strict=True):
                whitened = space.captions(part)
                into[:] = torch.cat([whitened, space.innocent_scores(whitened)], 1)
            self._rows = rows
            self._places.update(zip(new, range(had, len(rows)), strict=True))
        places = torch.tensor([self._places[text] for text in texts])
        captions, scores = self._rows.split([dimension, pictures], 1)
        return captions.index_select(0, places).float(), scores.index_select(0, places)

    def keep_only(self, texts: Iterable[str]) -> bool:
        """Drops the other captions if they are the greater part, and says whether it did."""
        kept = {text: self._places[text] for text in texts if text in self._places}
        if 2 * len(kept) >= len(self._places):
            return False
        self._rows = self._rows[[*kept.values()]]
        self._places = {text: place for place, text in enumerate(kept)}
        return True
