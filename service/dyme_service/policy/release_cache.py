"""The releases in force as one process holds them. It follows each change by its difference."""

from collections.abc import Mapping, Set
from dataclasses import replace

from sqlalchemy import Connection, delete, insert, select

from dyme_adapters.changes import differing
from dyme_adapters.release import Entry, Release
from dyme_service.db.release_tables import release_differences as differences
from dyme_service.db.release_tables import releases

KEPT = 100
"""The newest differences that are kept. A process that is further behind reads a release whole."""
_NEWEST = differences.c.policy_version.desc()


class ReleaseCache:
    def __init__(self) -> None:
        self._held: dict[str, Release] = {}

    def in_force(self, tx: Connection) -> dict[str, Release]:
        """By fingerprint, the releases that are in force in a transaction."""
        ids, held = tx.execute(select(*releases.c["fingerprint", "release_id"])).all(), self._held
        self._held = found = {
            model: _caught_up(tx, held.get(model), id) or _whole(tx, id) for model, id in ids
        }
        return found


def record_difference(tx: Connection, version: int, old: Release, new: Release) -> None:
    ids = differing(old.entries, new.entries) | differing(old.rejected, new.rejected)
    part = replace(new, entries=_among(new.entries, ids), rejected=_among(new.rejected, ids))
    row = {
        "base_id": old.id,
        "release_id": new.id,
        "concepts": sorted(ids),
        "body": part.to_bytes(),
    }
    tx.execute(insert(differences).values(policy_version=version, **row))
    surplus = select(differences.c.policy_version).order_by(_NEWEST).offset(KEPT)
    tx.execute(delete(differences).where(differences.c.policy_version.in_(surplus)))


def _caught_up(tx: Connection, held: Release | None, wanted: str) -> Release | None:
    """The release `wanted`, if the differences that are kept lead to it from the one held."""
    if held is None or held.id == wanted:
        return held
    steps, reached = [], wanted
    links = select(*differences.c["policy_version", "base_id", "release_id"]).order_by(_NEWEST)
    for version, base_id, release_id in tx.execute(links).all():
        if release_id == reached != held.id:
            steps.append(version)
            reached = base_id
    query = select(*differences.c["concepts", "body"]).order_by("policy_version")
    rows = tx.execute(query.where(differences.c.policy_version.in_(steps))).all()
    if reached != held.id or len(rows) < len(steps):
        return None
    entries, rejected = dict(held.entries), dict(held.rejected)
    for ids, body in rows:
        part = Release.from_bytes(body)
        for id in ids:
            entries.pop(id, None)
            rejected.pop(id, None)
        entries |= part.entries
        rejected |= part.rejected
    return replace(part, entries=entries, rejected=rejected).known_as(wanted)


def _whole(tx: Connection, release_id: str) -> Release:
    body = tx.execute(select(releases.c.body).filter_by(release_id=release_id)).scalar_one()
    return Release.from_bytes(body).known_as(release_id)


def _among(entries: Mapping[str, Entry], ids: Set[str]) -> dict[str, Entry]:
    return {id: entries[id] for id in ids if id in entries}
