"""Turns the earlier releases of dyme 0.1.0 and 0.2.0, which are files in the store, into rows.

An entry's JSON is kept byte for byte, because the id of such a release is the hash of its file.
"""

import json
from collections.abc import Mapping

import structlog
from sqlalchemy import Connection, delete, func, insert, select, update

from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import NotStored, StoreError
from dyme_adapters.store import Corrupt, Store
from dyme_service.db.database import Database, lock
from dyme_service.db.release_tables import release_entries, release_history
from dyme_service.policy.release_rows import SlotJson, stored_slots

EMPTY = None, None
log = structlog.get_logger()


def convert_releases(database: Database, store: Store) -> None:
    """Convert each release that has no rows yet. One that cannot be read waits for next time."""
    history = release_history.c
    with database.read() as tx:
        waiting = select(*history["policy_version", "fingerprint", "release_id"])
        records = tx.execute(waiting.filter_by(has_rows=False).order_by("policy_version")).all()
    for version, fingerprint, release_id in records:
        try:
            file = json.loads(store.release_file(release_id))
        except StoreError as error:
            log.warning("release_unconverted", release=release_id, error=str(error))
            if isinstance(error, NotStored | Corrupt):
                continue
            return  # The store is away, and each further file would keep the start waiting.
        published, rejected = (
            {id: canonical_json(entry) for id, entry in file[part].items()}
            for part in ("entries", "rejected")
        )
        slots = {id: (published.get(id), rejected.get(id)) for id in {*published, *rejected}}
        with database.write() as tx:
            lock(tx, "migrations")
            # Later releases build on these rows, so the next one is written again as it was.
            later = select(func.min(history.policy_version)).where(history.policy_version > version)
            following = tx.scalar(later.filter_by(fingerprint=fingerprint, has_rows=True)) or 0
            kept = stored_slots(tx, fingerprint, through=following)
            _restate(tx, fingerprint, version, slots)
            _restate(tx, fingerprint, following, kept)
            done = update(release_history).filter_by(policy_version=version)
            tx.execute(done.values(has_rows=True))


def file_ids(tx: Connection, fingerprint: str, version: int) -> set[str]:
    """Give the ids that a version's rows would have as a file, in each format that files had."""
    slots = sorted(stored_slots(tx, fingerprint, through=version).items())
    entries, rejected = (
        ",".join(f"{canonical_json(id)}:{slot[part]}" for id, slot in slots if slot[part])
        for part in (0, 1)
    )
    start = f'{{"entries":{{{entries}}},"fingerprint":{canonical_json(fingerprint)}'
    return {
        digest_of(f'{start},"format":{format},"rejected":{{{rejected}}}}}'.encode())
        for format in (1, 2)
    }


def _restate(tx: Connection, fingerprint: str, version: int, slots: Mapping[str, SlotJson]) -> None:
    """Complete or add one version's rows, so that its release has exactly `slots`."""
    key = {"fingerprint": fingerprint, "policy_version": version}
    blank = key | {"outcome": "none", "digest": "", "recipe": "", "name": "", "compositions": ""}
    present = stored_slots(tx, fingerprint, through=version)
    rows = {r.concept: r._asdict() for r in tx.execute(select(release_entries).filter_by(**key))}
    for id in {*present, *slots}:
        if (slot := slots.get(id, EMPTY)) != present.get(id, EMPTY):
            row = rows.setdefault(id, blank | {"concept": id})
            row["published"], row["rejected"] = slot
            if row["outcome"] == "published" and slot[0]:  # 0.1.0 recorded neither of these.
                entry = json.loads(slot[0])
                row["name"] = entry["name"]
                row["compositions"] = " ".join(entry["verification"]["compositions"])
    if rows:
        tx.execute(delete(release_entries).filter_by(**key))
        tx.execute(insert(release_entries), [*rows.values()])
