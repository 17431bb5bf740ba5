"""Replays the audit log to work out what the tables of the policy and of keys should contain."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Table

from dyme_service.audit.chain import AuditEntry
from dyme_service.auth.actor import SYSTEM
from dyme_service.db.tables import licences, notices, reviews

MAX_LOGGING_DELAY = timedelta(minutes=1)
"""How long before its audit entry a change may have happened, if the entry has no `changed_at`."""
SEALS = ("listing", "pictures_sha256")
KEY_GRANT = ("role", "tenant", "rate_limit")


class Span(NamedTuple):
    """The range of times, inclusive, that agrees with what an audit entry recorded."""

    earliest: datetime
    latest: datetime


Fields = dict[str, Any]


@dataclass
class Replay:
    """The notices, licences, keys and releases according to the log. Rows are keyed by id."""

    notices: dict[str, Fields] = field(default_factory=dict)
    seals: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each notice, the hashes of what is stored with it, as they were first logged."""
    licences: dict[str, Fields] = field(default_factory=dict)
    keys: dict[str, Fields] = field(default_factory=dict)
    corrections: dict[str, Fields] = field(default_factory=dict)
    releases: dict[int, AuditEntry] = field(default_factory=dict)
    """The entry of each policy version that made a release, oldest first."""
    versions: dict[str, int] = field(default_factory=dict)
    """The latest policy version of each kind of entry, such as "notice"."""
    served: Fields | None = None
    """The model and the settings of the last generating worker whose start was logged."""


def replay(entries: Iterable[AuditEntry]) -> Replay:
    logged = Replay()
    for entry in entries:
        kind, _, verb = entry.action.partition(".")
        if "policy_version" in entry.details:
            logged.versions[kind] = entry.details["policy_version"]
        if kind == "model":
            logged.served = entry.details["after"]
        elif kind == "notice":
            row = logged.notices.setdefault(entry.subject, {})
            row |= _notice_change(entry, verb, logged) | _columns(entry, notices)
            hashes = {name: entry.details[name] for name in SEALS if name in entry.details}
            logged.seals[entry.subject] = hashes | logged.seals.get(entry.subject, {})
        elif kind == "licence":
            row = logged.licences.setdefault(entry.subject, {})
            row |= _licence_change(entry, verb) | _columns(entry, licences)
        elif kind == "key":
            row = logged.keys.setdefault(entry.subject, {})
            row |= {name: entry.details[name] for name in KEY_GRANT if name in entry.details}
            row["revoked_at"] = time_of(entry) if verb == "revoked" else None
        elif entry.action == "review.undone":
            logged.corrections.pop(entry.subject, None)
        elif kind == "review" and "correction" in entry.details:
            logged.corrections[entry.subject] = _columns(entry, reviews)
        elif kind == "release":
            logged.releases[entry.details["policy_version"]] = entry
    return logged


def _notice_change(entry: AuditEntry, verb: str, logged: Replay) -> Fields:
    at = time_of(entry)
    if verb in ("received", "recovered"):
        due = datetime.fromisoformat(entry.details["effective_at"]) <= at.latest
        begun = {"received_at": at, "received_by": entry.actor, "ended_at": None}
        return begun | {"status": "in_force" if due else "scheduled", "replaced_by": None}
    if verb == "replaced" and entry.actor == str(SYSTEM):  # On its amendment's date.
        at = logged.notices[entry.details["replaced_by"]]["effective_at"]
    if verb in ("replaced", "withdrawn"):
        return {"status": verb, "ended_at": at}
    return {"status": "in_force"} if verb == "effective" else {}


def _licence_change(entry: AuditEntry, verb: str) -> Fields:
    if verb == "granted":
        return {"status": "active", "granted_at": time_of(entry), "granted_by": entry.actor}
    return {"status": verb, "ends_at": time_of(entry)}


def _columns(entry: AuditEntry, table: Table) -> Fields:
    """Pick the details of an audit entry that are columns of `table`, except `policy_version`."""
    return {
        name: _exactly(value) if value and name.endswith("_at") else value
        for name, value in entry.details.items()
        if name in table.c and name != "policy_version"
    }


def time_of(entry: AuditEntry) -> Span:
    if changed_at := entry.details.get("changed_at"):
        return _exactly(changed_at)
    at = datetime.fromisoformat(entry.at)
    return Span(at - MAX_LOGGING_DELAY, at)


def _exactly(text: str) -> Span:
    return Span(moment := datetime.fromisoformat(text), moment)
