"""Finds published adapters whose files are lost or corrupt, and has them trained again."""

from collections.abc import Callable, Collection

import structlog

from dyme_adapters.release import Release
from dyme_service.auth.actor import SYSTEM
from dyme_service.releases.holds import ROLLBACK, Holds
from dyme_service.releases.in_force import Releases
from dyme_service.releases.repository import Swap, reopened

MOST_READ = 200
"""The most files that one round reads, so that a long list does not take the store's bandwidth."""
log = structlog.get_logger(__name__)


class LostAdapters:
    """Unpublishes lost or corrupt adapters, so that their concepts are blocked and trained."""

    def __init__(self, releases: Releases, count: Callable[[int], None]) -> None:
        self._releases, self._store, self._count = releases, releases.store, count
        self._whole: dict[str, str] = {}
        """The ETag that each adapter's file had when it was last found whole, by digest."""

    def report(self, digest: str) -> None:
        """Act on an adapter that a request could not read."""
        for release in self._releases.releases():
            # One worker with the wrong --store must not take the adapters from all the others.
            if digest in _digests(release) and self._store.belongs_to(release):
                self._unpublish(release.fingerprint, {digest})

    def scan(self, fingerprint: str) -> None:
        """List a model's adapters, and read those whose files are new or have changed."""
        published = (_digests(r) for r in self._releases.releases() if r.fingerprint == fingerprint)
        if not (wanted := next(published, set())):
            return
        stored = self._store.adapter_versions()
        lost = wanted - stored.keys()
        for digest in [d for d in wanted - lost if self._whole.get(d) != stored[d]][:MOST_READ]:
            if self._store.has_adapter(digest):
                self._whole[digest] = stored[digest]
            else:
                lost.add(digest)
        if lost:
            self._unpublish(fingerprint, lost)

    def _unpublish(self, fingerprint: str, digests: Collection[str]) -> None:
        lost: set[str] = set()

        def propose(old: Release, held: Holds) -> Swap:
            nonlocal lost
            lost = {id for id, entry in old.entries.items() if entry.digest in digests}
            # An earlier failure must not keep it blocked. A rollback is someone's decision.
            failures = [h for id in lost for h in held.get(id, {}).values() if h.cause != ROLLBACK]
            return Swap(reopened(old, lost, lost), lift=failures)

        if self._releases.swap(fingerprint, propose, "lost", SYSTEM):
            self._count(len(lost))
            where = self._store.bucket.location
            log.error("adapters_lost", count=len(lost), concepts=sorted(lost)[:20], store=where)


def _digests(release: Release) -> set[str]:
    return {entry.digest for entry in release.entries.values()}
