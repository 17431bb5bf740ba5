"""A filter over every listed concept that looks again only at those which have changed."""

from collections.abc import Callable, Iterable, Mapping

from dyme.concepts.concept import Concept
from dyme_adapters.changes import differing
from dyme_adapters.release import Release

Select = Callable[[Mapping[str, Concept], Release], Iterable[Concept]]
_NOTHING = dict[str, Concept](), Release(""), frozenset[str]()


class IncrementalFilter:
    """The ids of the concepts that `select` picks, each by itself and its entries in a release.

    Threads can share one.
    """

    def __init__(self, select: Select) -> None:
        self._select = select
        self._last = _NOTHING

    def free_lifted(self, listed: Mapping[str, Concept]) -> None:
        """Forget the last list if it was over twice as long, so that its memory is freed."""
        if len(self._last[0]) > 2 * len(listed):
            self._last = _NOTHING

    def __call__(self, listed: Mapping[str, Concept], release: Release) -> frozenset[str]:
        concepts, earlier, picked = self._last
        stale = differing(concepts, listed)
        if stale:
            concepts = dict(listed.items())
        stale |= differing(earlier.entries, release.entries)
        stale |= differing(earlier.rejected, release.rejected)
        if stale:
            again = {id: concepts[id] for id in stale if id in concepts}
            picked = (picked - stale) | {c.id for c in self._select(again, release)}
        self._last = concepts, release, picked
        return picked
