"""The adapters that a run knows of: those published, and its own drafts, which are not stored."""

import random
from collections.abc import Sequence

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.selection import Target
from dyme_adapters.adapter import Adapter
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.release import Release
from dyme_adapters.store import Store


class Scope(Store):
    """A view of `store` that also serves the drafts, so that an engine can run them."""

    def __init__(self, store: Store, hierarchy: Hierarchy, release: Release) -> None:
        self.bucket, self.hierarchy, self.release_so_far = store.bucket, hierarchy, release
        self._drafts: dict[str, Adapter] = {}
        self._draft_digests: dict[str, str] = {}
        self._usable: dict[str, bool] = {}
        self._ids = list(hierarchy)
        self._always = [concept for concept in hierarchy.values() if concept.match == "always"]

    def adapter(self, digest: str) -> Adapter:
        return self._drafts.get(digest) or super().adapter(digest)

    def draft(self, adapters: Sequence[Adapter]) -> None:
        """They stand in for concepts that have nothing published, until the next drafts."""
        self._drafts = {digest_of(adapter.to_bytes()): adapter for adapter in adapters}
        self._draft_digests = {a.manifest.concept: digest for digest, a in self._drafts.items()}

    def targets(self, concepts: Sequence[Concept]) -> list[tuple[Concept, Target]]:
        """For those that have an adapter. One that is damaged does not hold the others up."""
        digests = ((concept, self._digest(concept)) for concept in concepts)
        return [(c, Target(c.id, c.name, digest)) for c, digest in digests if digest]

    def relatives(self, concept: Concept, most: int) -> list[Concept]:
        """What can be in a subset with it, the nearest first."""
        found = dict.fromkeys(self._always[:most])
        for node in (concept, *reversed(self.hierarchy.ancestors(concept.id))):
            if len(found) <= most:
                found |= dict.fromkeys(self.hierarchy.under(node.id))
        return [other for other in found if other != concept][:most]

    def neighbours(self, concepts: Sequence[Concept], most: int) -> list[Concept]:
        """Other concepts: near relatives, then any. Their number does not grow with the scope."""
        share = max(1, most // 2 // len(concepts))
        near = [r for c in concepts for r in self.relatives(c, share + len(concepts))]
        near = [other for other in dict.fromkeys(near) if other not in concepts][: most // 2]
        ids = random.Random(concepts[0].id).sample(
            self._ids, min(len(self._ids), most + len(concepts))
        )
        found = dict.fromkeys([*near, *(self.hierarchy[id] for id in ids)])
        return [other for other in found if other not in concepts][:most]

    def _digest(self, concept: Concept) -> str:
        entry = self.release_so_far.entries.get(concept.id)
        if entry and self.usable(entry.digest):
            return entry.digest
        return self._draft_digests.get(concept.id, "")

    def usable(self, digest: str) -> bool:
        """Whether the stored file is. A draft may have the same digest as a damaged one."""
        if digest not in self._usable:
            try:
                self._usable[digest] = bool(super().adapter(digest))
            except AdapterRefused:
                self._usable[digest] = False
        return self._usable[digest]
