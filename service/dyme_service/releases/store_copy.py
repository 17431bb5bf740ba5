"""Copies the release in force to the store, for processes that have no database."""

from contextlib import suppress
from dataclasses import replace

from sqlalchemy import func, select

from dyme_adapters.store import Corrupt, ServerCopy, Store
from dyme_service.db.release_tables import release_entries, release_history
from dyme_service.policy.policies import Policies

MOST_CHANGES = 1000
"""The concepts, of about 500 bytes each, that the copy holds before they move to a snapshot."""


def copy_to_store(policies: Policies, store: Store, fingerprint: str) -> None:
    """Bring the store's copy of a model's release up to date.

    Processes write with no lock. Each looks again after writing, so the last leaves the newest.
    """
    copy = None
    with suppress(Corrupt):
        copy = store.server_copy(fingerprint)
    offer = "".join(store.offer_history(fingerprint)[-1:])
    versions = select(func.max(release_history.c.policy_version)).filter_by(fingerprint=fingerprint)
    concepts = select(release_entries.c.concept).filter_by(fingerprint=fingerprint).distinct()
    while True:
        with policies.database.read() as tx:
            if not (version := tx.scalar(versions)):
                return
            release = policies.releases(tx)[fingerprint]
            if copy and (copy.version, copy.release, copy.offer) == (version, release.id, offer):
                return
            snapshot = copy.snapshot if copy else None
            if snapshot:  # It may be another database's, or one that a restore has undone.
                made = {"policy_version": snapshot.version, "release_id": snapshot.release}
                snapshot = snapshot if tx.scalar(versions.filter_by(**made)) else None
            later = release_entries.c.policy_version > (snapshot.version if snapshot else 0)
            changed = tx.scalars(concepts.where(later)).all()
            if renew := len(changed) > MOST_CHANGES:
                changed = tx.scalars(concepts).all()
        if not store.belongs_to(release):
            return
        slots = {id: release.slot(id) for id in changed}
        copy = ServerCopy(version, release.id, offer, slots, None if renew else snapshot)
        if renew:
            copy = replace(copy, slots={}, snapshot=store.put_snapshot(copy))
        store.put_server_copy(fingerprint, copy)
