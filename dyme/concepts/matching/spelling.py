"""The listed spellings that lie within a slip or two of a typed one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dyme.concepts.multimap import MultiMap

Table = dict[tuple[int, str], list[str]]
_SHORTEST = 4
_LONGEST = 64


def allowance(length: int) -> int:
    """The slips allowed between two spellings, by the length of the longer."""
    return 0 if length < 5 else 1 if length < 9 else 2


def _anchor(length: int) -> int:
    """So short that no one slip can touch both that many letters at the start and at the end."""
    return min(4, (length - 1) // 2)


def spelling_table(keys: Iterable[str]) -> Table:
    """Keys by their length and their first letters, and by minus their length and their last."""
    table = defaultdict(list)
    for key in keys:
        if _SHORTEST <= (length := len(key)) <= _LONGEST:
            size = _anchor(length)
            table[length, key[:size]].append(key)
            table[-length, key[-size:]].append(key)
    return dict(table)


class Spellings:
    """A search of some spelling tables, in which few keys are ever compared."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._keys = MultiMap(tables)

    def near(self, typed: str) -> dict[str, int]:
        """Each near key, with the number of slips: letters added, lost, changed or swapped."""
        found = {}
        for length in range(max(_SHORTEST, len(typed) - 2), min(_LONGEST, len(typed) + 2) + 1):
            slips, size = allowance(max(length, len(typed))), _anchor(length)
            if not slips or abs(length - len(typed)) > slips:
                continue
            for keys in (self._keys[length, typed[:size]], self._keys[-length, typed[-size:]]):
                if keys:
                    near = process.extract(
                        typed, keys, scorer=OSA.distance, score_cutoff=slips, limit=None
                    )
                    found.update({key: distance for key, distance, _ in near})
        return found
