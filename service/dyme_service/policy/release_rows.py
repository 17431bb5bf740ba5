"""Reads a model's release from its rows: the one in force, or any earlier one.

A row holds what one concept has from one policy version on, so a release is each concept's newest
row up to that release's version.
"""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Row, select

from dyme_adapters.release import Entry, Release, Slot
from dyme_service.db.release_tables import release_entries, release_history, releases

SlotJson = tuple[str | None, str | None]
"""A concept's published entry and its rejected one, each as the JSON that is stored."""


def releases_in_force(tx: Connection, held: Mapping[str, Release]) -> dict[str, Release]:
    """Give each model's release by fingerprint, reading only the rows past those in `held`."""
    found = {}
    for fingerprint, id in tx.execute(select(*releases.c["fingerprint", "release_id"])).all():
        release = held.get(fingerprint) or Release(fingerprint)
        if release.id != id:
            # A database that was restored from a backup may never have had the release held.
            start = record_of(tx, release.id)
            base = release if start and start.has_rows else Release(fingerprint)
            after = start.policy_version if start and start.has_rows else 0
            release = _applied(base, stored_slots(tx, fingerprint, after=after)).known_as(id)
        found[fingerprint] = release
    return found


def release_at(tx: Connection, record: Row[Any]) -> Release:
    """Give the release that a row of the history put in force."""
    slots = stored_slots(tx, record.fingerprint, through=record.policy_version)
    return _applied(Release(record.fingerprint), slots).known_as(record.release_id)


def record_of(tx: Connection, release_id: str) -> Row[Any] | None:
    """Give the newest row of the history that put a release in force."""
    query = select(release_history).filter_by(release_id=release_id)
    return tx.execute(query.order_by(release_history.c.policy_version.desc()).limit(1)).first()


def stored_slots(
    tx: Connection, fingerprint: str, *, after: int = 0, through: int | None = None
) -> dict[str, SlotJson]:
    """Give each concept's newest row in a range of policy versions."""
    version = release_entries.c.policy_version
    query = select(*release_entries.c["concept", "published", "rejected"])
    query = query.filter_by(fingerprint=fingerprint).where(version > after).order_by(version)
    rows = tx.execute(query if through is None else query.where(version <= through))
    return {concept: (published, rejected) for concept, published, rejected in rows}


def _applied(release: Release, slots: Mapping[str, SlotJson]) -> Release:
    def parsed(text: str | None) -> Entry | None:
        return Entry.from_json(text) if text else None

    return release.with_changes({id: Slot(*map(parsed, slot)) for id, slot in slots.items()})
