"""What a judge knows of each concept's caption. A list that grows costs only its new names."""

import threading
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from dyme.concepts.concept import Concept

BATCH = 4096
LISTS_KEPT = 4
"""The long lists whose places are remembered: the one in force, and a few licensees'."""
_Placed = tuple[tuple[Concept, ...], Tensor]
_NONE: _Placed = (), torch.empty(0, dtype=torch.long)


class CaptionTable:
    """A row for each caption, which `work_out` gives once. Lists and threads share it."""

    def __init__(
        self, caption: Callable[[Concept], str], work_out: Callable[[Sequence[str]], Tensor]
    ) -> None:
        self._caption, self._work_out, self._lock = caption, work_out, threading.Lock()
        self._places: dict[str, int] = {}
        self._table = torch.empty(0)
        self._lists: list[_Placed] = []

    def find(self, concepts: Sequence[Concept]) -> tuple[Tensor, Tensor]:
        """Rows, and each concept's place among them. A long list's rows are not copied."""
        with self._lock:
            concepts = tuple(concepts)
            starts = (each for each in self._lists if concepts[: len(each[0])] == each[0])
            known, places = max(starts, key=lambda each: len(each[0]), default=_NONE)
            added = self._placed([*map(self._caption, concepts[len(known) :])])
            table, places = self._table, torch.cat([places, added])
            if 2 * len(places) >= len(table):
                others = [each for each in self._lists if each[0] is not known]
                self._lists = [(concepts, places), *others][:LISTS_KEPT]
                return table, places
        return table[places], torch.arange(len(places))

    def keep_only(self, concepts: Iterable[Concept]) -> None:
        """Free the rows of all other concepts."""
        with self._lock:
            kept = sorted(self._places.keys() & map(self._caption, concepts))
            self._table, self._lists = self._table[self._placed(kept)], []
            self._places = {text: place for place, text in enumerate(kept)}

    def _placed(self, captions: list[str]) -> Tensor:
        if new := sorted({text for text in captions if text not in self._places}):
            rows = [self._work_out(new[at : at + BATCH]) for at in range(0, len(new), BATCH)]
            self._table = torch.cat([self._table, *rows] if self._places else rows)
            self._places |= {text: place for place, text in enumerate(new, len(self._places))}
        return torch.tensor([self._places[text] for text in captions], dtype=torch.long)
