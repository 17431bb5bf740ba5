"""The record of releases: which is in force, which came before, and what each changed."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache
from typing import Any, Literal

from sqlalchemy import Connection, insert, select, update

from dyme_adapters.canonical import digest_of
from dyme_adapters.release import Entry, Release, Slot
from dyme_service.db.database import lock
from dyme_service.db.release_tables import release_entries, release_history, releases
from dyme_service.db.schema import storable
from dyme_service.policy.policies import Change
from dyme_service.policy.release_rows import record_of

Action = Literal["published", "adopted", "reused", "imported", "rolled_back", "retried", "lost"]
PublicationOutcome = Literal["published", "rejected", "removed"]
UNLISTED = "none"
"""The outcome of a row that only forgets a rejected attempt. Timelines leave it out."""
MOST_NAMED = 5000
"""The most concepts that one query names. For more, reading every row is faster."""


@dataclass(frozen=True)
class Served:
    """A model that has a release. With no fingerprint, there is no model."""

    fingerprint: str
    composition: str | None = None
    """The composition of the model's newest generating worker. None until there has been one."""
    judged: bool = False
    """Whether that worker has a judge, and so serves only what passed under its composition."""

    @property
    def checks_only(self) -> bool:
        """Whether a server has started with no model, and so draws nothing."""
        return self.composition is not None and not self.fingerprint


@dataclass(frozen=True)
class ReleaseRecord:
    """One occasion on which a release was put in force."""

    policy_version: int
    fingerprint: str
    release_id: str
    previous: str | None
    """The release that a rollback from this one returns to."""
    action: Action
    adapters: int
    changed: int
    at: datetime
    actor: str


@dataclass(frozen=True)
class Publication:
    """What one release did for one concept."""

    policy_version: int
    outcome: PublicationOutcome
    digest: str
    recipe: str
    at: datetime
    name: str
    """The spelling that the adapter was made for. Empty if its release is lost."""
    compositions: tuple[str, ...]
    """The compositions that the adapter may be served under."""


RECORDS = select(*(release_history.c[each.name] for each in fields(ReleaseRecord)))
_SEALED = [column.name for column in release_entries.c if column.name != "policy_version"]


def install(change: Change, old: Release, new: Release, action: Action) -> ReleaseRecord:
    """Put `new` in force, by writing one row for each concept in which it differs from `old`.

    A release's id hashes the id before it and its rows. A rollback keeps the id that it returns to.
    """
    tx, fingerprint = change.tx, new.fingerprint
    register(tx, fingerprint)
    key: dict[str, Any] = {"fingerprint": fingerprint, "policy_version": change.version}
    rows = [_row(id, old.slot(id), slot) | key for id, slot in new.changes_since(old).items()]
    concepts: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        concepts[row["outcome"]].append(row["concept"])
    concepts.pop(UNLISTED, None)
    altered = sum(len(ids) for outcome, ids in concepts.items() if outcome != "rejected")
    seal, restored = rows_digest(rows), action == "rolled_back"
    id = new.id if restored else digest_of(f"{old.id}{seal}".encode()) if rows else old.id
    if altered and not restored:
        previous: str | None = old.id
    else:  # A release with the adapters of an earlier one rolls back to where that one does.
        earlier = record_of(tx, id if restored else old.id)
        previous = earlier.previous if earlier else None
    record = ReleaseRecord(
        change.version,
        fingerprint,
        id,
        previous if new.entries else None,
        action,
        len(new.entries),
        altered,
        change.now,
        str(change.by),
    )
    if rows:
        tx.execute(insert(release_entries), rows)
    tx.execute(insert(release_history).values(vars(record) | {"has_rows": True}))
    tx.execute(update(releases).filter_by(fingerprint=fingerprint).values(release_id=id))
    details: dict[str, Any] = {"fingerprint": fingerprint, "rows_sha256": seal, **concepts}
    change.record("releases", f"release.{action}", id, **details)
    return record


def served_models(tx: Connection) -> list[Served]:
    """List the models that have a release, starting with the newest generating worker's."""
    query = select(*releases.c["fingerprint", "served_under", "served_judged"])
    newest = query.order_by(releases.c.served_at.desc().nulls_last(), releases.c.fingerprint)
    return [Served(*row) for row in tx.execute(newest)]


def served_model(tx: Connection) -> Served:
    """Give the model that the newest generating worker runs. Concept states speak of that."""
    return next(iter(served_models(tx)), Served(""))


def register(tx: Connection, fingerprint: str) -> None:
    """Give a model its row, which names the empty release, if it has none."""
    lock(tx, "policy")
    if not tx.scalar(select(releases.c.release_id).filter_by(fingerprint=fingerprint)):
        empty = Release(fingerprint)
        tx.execute(insert(releases).values(fingerprint=fingerprint, release_id=empty.id))


def rows_digest(rows: Iterable[Mapping[Any, Any]]) -> str:
    """Hash one version's rows. The audit log keeps the result, so that an edit to them shows."""
    total = hashlib.sha256()
    for row in sorted(rows, key=lambda row: row["concept"]):
        values = *(row[column] or "" for column in _SEALED), ""
        total.update("\0".join(values).encode())
    return total.hexdigest()


def read_publications(
    tx: Connection, fingerprint: str, concepts: Collection[str]
) -> dict[str, list[Publication]]:
    """Give what a model's releases did for each of these concepts at least, oldest first."""
    columns = "concept", "policy_version", "outcome", "digest", "recipe", "name", "compositions"
    query = select(*release_entries.c[columns]).filter_by(fingerprint=fingerprint)
    if len(concepts) <= MOST_NAMED:
        query = query.where(release_entries.c.concept.in_([*concepts]))
    versions = select(*release_history.c["policy_version", "at"]).filter_by(fingerprint=fingerprint)
    times: dict[int, datetime] = dict(tx.execute(versions).all())
    rows = tx.execute(query.order_by("concept", "policy_version"))
    found, split = defaultdict(list), cache(lambda text: tuple(text.split()))
    for id, version, outcome, digest, recipe, name, under in rows:
        if outcome != UNLISTED and (at := times.get(version)):  # Verification reports a lost one.
            found[id].append(Publication(version, outcome, digest, recipe, at, name, split(under)))
    return dict(found)


def read_failures(tx: Connection, fingerprint: str) -> set[str]:
    """Give the digest of every adapter that has ever been rejected on a model."""
    query = select(release_entries.c.rejected).filter_by(fingerprint=fingerprint).distinct()
    return {Entry.from_json(text).digest for text in tx.scalars(query) if text}


def _row(concept: str, old: Slot, new: Slot) -> dict[str, Any]:
    if new.published != old.published:
        outcome = "published" if new.published else "removed"
        entry = new.published or old.published
    else:
        outcome = "rejected" if new.rejected else UNLISTED
        entry = new.rejected or old.rejected
    assert entry, "The two slots differ."
    return {
        "concept": concept,
        "outcome": outcome,
        "digest": entry.digest,
        "recipe": storable(entry.recipe),
        "name": storable(entry.name),
        "compositions": " ".join(entry.verification.compositions),
        "published": new.published.to_json() if new.published else None,
        "rejected": new.rejected.to_json() if new.rejected else None,
    }
