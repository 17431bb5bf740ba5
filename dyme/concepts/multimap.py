"""A read-only union of several dictionaries whose values are lists."""

from collections.abc import Sequence
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class MultiMap(Generic[K, V]):
    """Maps a key to the concatenation of the lists that several dictionaries have for it.

    Making one only copies dictionaries. Lists that share a key are joined when first asked for.
    """

    def __init__(self, tables: Sequence[dict[K, list[V]]]) -> None:
        self._tables = tables
        largest, *others = sorted(tables, key=len, reverse=True) or [{}]
        self._values = largest.copy() if any(others) else largest
        self._unjoined: list[V] = []
        for table in others:
            shared = self._values.keys() & table.keys()
            self._values |= table
            self._values |= dict.fromkeys(shared, self._unjoined)

    def __getitem__(self, key: K) -> Sequence[V]:
        found = self._values.get(key, ())
        if found is self._unjoined:
            found = self._values[key] = [v for table in self._tables for v in table.get(key, ())]
        return found

    def __bool__(self) -> bool:
        return bool(self._values)
