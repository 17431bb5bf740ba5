"""Sets of time intervals, with intersection, union and difference."""

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import zip_longest

Edges = tuple[datetime, ...]


@dataclass(frozen=True, slots=True)
class Times:
    """The moments at which something held, as half-open intervals."""

    edges: Edges = ()
    """The intervals' starts and ends, in order. With an odd number, the last has not ended."""

    @classmethod
    def between(cls, start: datetime, end: datetime | None = None) -> "Times":
        if end is None:
            return cls((start,))
        return cls((start, end) if start < end else ())

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __contains__(self, moment: datetime) -> bool:
        return bisect_right(self.edges, moment) % 2 == 1

    def __iter__(self) -> Iterator[tuple[datetime, datetime | None]]:
        return zip_longest(self.edges[::2], self.edges[1::2])

    def __and__(self, other: "Times") -> "Times":
        return _combined(operator.and_, self.edges, other.edges)

    def __or__(self, other: "Times") -> "Times":
        return _combined(operator.or_, self.edges, other.edges)

    def __sub__(self, other: "Times") -> "Times":
        return _combined(operator.gt, self.edges, other.edges)

    def ending(self, end: datetime | None) -> "Times":
        """Keep only the interval that lasts until `end` or, for None, that still lasts."""
        return next((Times.between(*each) for each in self if each[1] == end), NEVER)


NEVER = Times()


@lru_cache(maxsize=4096)  # Adapters are published in batches, so most concepts have equal times.
def _combined(holds: Callable[[int, int], object], first: Edges, second: Edges) -> Times:
    edges: list[datetime] = []
    for moment in sorted({*first, *second}):
        inside = holds(bisect_right(first, moment) % 2, bisect_right(second, moment) % 2)
        if inside != len(edges) % 2:
            edges.append(moment)
    return Times(tuple(edges))
