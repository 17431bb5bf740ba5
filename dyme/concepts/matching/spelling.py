"""The listed spellings that lie within a slip or two of a typed one."""

from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

_SHORTEST = 4
_LONGEST = 64


def allowance(length: int) -> int:
    """The slips allowed between two spellings, by the length of the longer."""
    return 0 if length < 5 else 1 if length < 9 else 2


def _anchor(length: int) -> int:
    """So short that no one slip can touch both that many letters at the start and at the end."""
    return min(4, (length - 1) // 2)


class Spellings:
    """Keys by their length and their first or last letters, so that few are ever compared."""

    def __init__(self, keys: Iterable[str]) -> None:
        heads, tails = defaultdict(list), defaultdict(list)
        for key in keys:
            if _SHORTEST <= (length := len(key)) <= _LONGEST:
                size = _anchor(length)
                heads[length, key[:size]].append(key)
                tails[length, key[-size:]].append(key)
        self._heads, self._tails = dict(heads), dict(tails)

    def near(self, typed: str) -> dict[str, int]:
        """Each near key, with the number of slips: letters added, lost, changed or swapped."""
        found = {}
        for length in range(max(_SHORTEST, len(typed) - 2), min(_LONGEST, len(typed) + 2) + 1):
            slips, size = allowance(max(length, len(typed))), _anchor(length)
            if not slips or abs(length - len(typed)) > slips:
                continue
            for keys in (
                self._heads.get((length, typed[:size])),
                self._tails.get((length, typed[-size:])),
            ):
                if keys:
                    near = process.extract(
                        typed, keys, scorer=OSA.distance, score_cutoff=slips, limit=None
                    )
                    found.update({key: distance for key, distance, _ in near})
        return found
