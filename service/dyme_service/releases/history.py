"""The record of releases: which is in force, which came before, and what each changed."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, insert, select, update

from dyme_adapters.changes import changed
from dyme_adapters.release import Entry, Release
from dyme_service.db.database import lock
from dyme_service.db.release_tables import publications, release_history, releases
from dyme_service.policy.policies import Change
from dyme_service.policy.release_cache import record_difference

Action = Literal["published", "adopted", "reused", "imported", "rolled_back", "retried", "lost"]
PublicationOutcome = Literal["published", "rejected", "removed"]


@dataclass(frozen=True)
class Served:
    """A model that has a release."""

    fingerprint: str
    composition: str | None = None
    """Its newest worker's composition, or None until one has generated with the model."""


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
    """Those that it may be served under."""


def install(
    change: Change, old: Release, new: Release, previous: Release | None, action: Action
) -> ReleaseRecord:
    """Put `new` in force, and record what it changed."""
    tx, fingerprint = change.tx, new.fingerprint
    register(tx, fingerprint)
    in_force = update(releases).filter_by(fingerprint=fingerprint)
    tx.execute(in_force.values(release_id=new.id, body=new.to_bytes()))
    record_difference(tx, change.version, old, new)
    rows = [{**row, "policy_version": change.version, "at": change.now} for row in _diff(old, new)]
    if rows:
        tx.execute(insert(publications).values(fingerprint=fingerprint), rows)
    altered = sum(row["outcome"] != "rejected" for row in rows)
    record = ReleaseRecord(
        change.version,
        fingerprint,
        new.id,
        previous.id if previous else None,
        action,
        len(new.entries),
        altered,
        change.now,
        str(change.by),
    )
    tx.execute(insert(release_history).values(vars(record)))
    concepts: dict[str, list[str]] = {}
    for row in rows:
        concepts.setdefault(row["outcome"], []).append(row["concept"])
    change.record("releases", f"release.{action}", new.id, fingerprint=fingerprint, **concepts)
    return record


def register(tx: Connection, fingerprint: str) -> None:
    """Give a model its row, which names the empty release, if it has none."""
    lock(tx, "policy")
    if not tx.scalar(select(releases.c.release_id).filter_by(fingerprint=fingerprint)):
        empty = Release(fingerprint)
        row = {"fingerprint": fingerprint, "release_id": empty.id, "body": empty.to_bytes()}
        tx.execute(insert(releases).values(row))


def _diff(old: Release, new: Release) -> list[dict[str, Any]]:
    outcomes = {
        **{c: ("rejected", e) for c, e in changed(old.rejected, new.rejected).items()},
        **{c: ("removed", e) for c, e in old.entries.items() if c not in new.entries},
        **{c: ("published", e) for c, e in changed(old.entries, new.entries).items()},
    }
    return [
        {"concept": concept, "outcome": outcome, "digest": entry.digest, "recipe": entry.recipe}
        | served_for(entry)
        for concept, (outcome, entry) in outcomes.items()
    ]


def served_for(entry: Entry | None) -> dict[str, str]:
    """The columns of a publication that say what its adapter could be served for."""
    if entry is None:
        return {"name": "", "compositions": ""}
    return {"name": entry.name, "compositions": " ".join(entry.verification.compositions)}
