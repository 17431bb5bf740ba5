"""The adapters that a run knows of: those published, and its own drafts, which are not stored."""

import random
from collections.abc import Sequence
from itertools import islice

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.selection import Target
from dyme_adapters.adapter import Adapter
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.release import Release
from dyme_adapters.store import Store


class DraftStore(Store):
    """A view of `store` that also serves unstored drafts, and finds a concept's neighbours."""

    def __init__(self, store: Store, hierarchy: Hierarchy, release: Release) -> None:
        self.bucket, self.hierarchy, self.release_so_far = store.bucket, hierarchy, release
        self._drafts: dict[str, Adapter] = {}
        self._draft_digests: dict[str, str] = {}
        self._usable: dict[str, bool] = {}
        self._ids = list(hierarchy)
        self._always = [concept for concept in hierarchy.values() if concept.match == "always"]

    def adapter(self, digest: str) -> Adapter:
        return self._drafts.get(digest) or super().adapter(digest)

    def hold(self, adapters: Sequence[Adapter]) -> None:
        """Replaces the drafts, which stand in for concepts that have nothing published."""
        self._drafts = {digest_of(adapter.to_bytes()): adapter for adapter in adapters}
        self._draft_digests = {a.manifest.concept: digest for digest, a in self._drafts.items()}

    def targets(self, concepts: Sequence[Concept]) -> list[tuple[Concept, Target]]:
        """Pairs each concept that has a usable adapter with that adapter's target."""
        digests = ((concept, self._digest(concept)) for concept in concepts)
        return [(c, Target(c.id, c.name, digest, kind=c.kind)) for c, digest in digests if digest]

    def relatives(self, concept: Concept, most: int) -> list[Concept]:
        """The concepts that can be in a subset with `concept`, the nearest first."""
        found = dict.fromkeys(self._always[:most])
        for node in (concept, *reversed(self.hierarchy.ancestors(concept.id))):
            if len(found) <= most:
                found |= dict.fromkeys(islice(self.hierarchy.walk(node.id), most + 1))
        return [other for other in found if other != concept][:most]

    def neighbours(self, concepts: Sequence[Concept], most: int) -> list[Concept]:
        """Sample up to `most` other listed concepts: near relatives first, then any."""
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
        """Whether the stored file can be read. A draft may have the digest of a damaged one."""
        if digest not in self._usable:
            try:
                self._usable[digest] = bool(super().adapter(digest))
            except AdapterRefused:
                self._usable[digest] = False
        return self._usable[digest]
