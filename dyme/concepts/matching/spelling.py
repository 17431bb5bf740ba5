"""Finds the listed spellings that are within one or two edits of a typed one."""

from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dyme.concepts.multimap import MultiMap

_MIN_LETTERS, _MAX_LETTERS = 4, 64
"""The shortest and the longest names that are matched when they are misspelt."""


def _max_edits(length: int) -> int:
    """The edit distance allowed between two spellings, given the length of the longer."""
    return 0 if length < 5 else 1 if length < 9 else 2


def _affix_length(length: int) -> int:
    """The length of prefix and suffix to index, short enough that one edit cannot change both."""
    return min(4, (length - 1) // 2)


def spelling_table(keys: Iterable[str]) -> dict[tuple[int, str], list[str]]:
    """Index keys by (length, prefix) and by (-length, suffix), for a fuzzy search."""
    table = defaultdict(list)
    for key in keys:
        if _MIN_LETTERS <= (length := len(key)) <= _MAX_LETTERS:
            size = _affix_length(length)
            table[length, key[:size]].append(key)
            table[-length, key[-size:]].append(key)
    return dict(table)


def near_spellings(table: MultiMap[tuple[int, str], str], typed: str) -> dict[str, int]:
    """Map each key that is close to `typed` to its edit distance. A swap counts as one edit.

    Only the keys that share its prefix or its suffix are compared.
    """
    found = {}
    for length in range(max(_MIN_LETTERS, len(typed) - 2), min(_MAX_LETTERS, len(typed) + 2) + 1):
        edits, size = _max_edits(max(length, len(typed))), _affix_length(length)
        if not edits or abs(length - len(typed)) > edits:
            continue
        for keys in filter(None, (table[length, typed[:size]], table[-length, typed[-size:]])):
            near = process.extract(typed, keys, scorer=OSA.distance, score_cutoff=edits, limit=None)
            found.update({key: distance for key, distance, _ in near})
    return found
