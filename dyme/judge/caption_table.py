"""What a judge knows of each concept's caption. A list that grows costs only its new names."""

import threading
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from dyme.concepts.concept import Concept

BATCH = 4096
_NONE: tuple[tuple[Concept, ...], Tensor] = (), torch.empty(0, dtype=torch.long)


class CaptionTable:
    """A row for each caption, which `work_out` gives once. Lists and threads share it."""

    def __init__(
        self, caption: Callable[[Concept], str], work_out: Callable[[Sequence[str]], Tensor]
    ) -> None:
        self._caption, self._work_out, self._lock = caption, work_out, threading.Lock()
        self._places: dict[str, int] = {}
        self._table = torch.empty(0)
        self._latest = _NONE

    def find(self, concepts: Sequence[Concept]) -> tuple[Tensor, Tensor]:
        """Rows, and each concept's place among them. A long list's rows are not copied."""
        with self._lock:
            concepts = tuple(concepts)
            grown = concepts[: len(self._latest[0])] == self._latest[0]
            known, places = self._latest if grown else _NONE
            added = self._placed([*map(self._caption, concepts[len(known) :])])
            table, places = self._table, torch.cat([places, added])
            self._latest = concepts, places
        if 2 * len(places) < len(table):
            return table[places], torch.arange(len(places))
        return table, places

    def keep_only(self, concepts: Iterable[Concept]) -> None:
        """Free the rows of all other concepts."""
        with self._lock:
            kept = sorted(self._places.keys() & map(self._caption, concepts))
            self._table, self._latest = self._table[self._placed(kept)], _NONE
            self._places = {text: place for place, text in enumerate(kept)}

    def _placed(self, captions: list[str]) -> Tensor:
        if new := sorted({text for text in captions if text not in self._places}):
            rows = [self._work_out(new[at : at + BATCH]) for at in range(0, len(new), BATCH)]
            self._table = torch.cat([self._table, *rows] if self._places else rows)
            self._places |= {text: place for place, text in enumerate(new, len(self._places))}
        return torch.tensor([self._places[text] for text in captions], dtype=torch.long)
