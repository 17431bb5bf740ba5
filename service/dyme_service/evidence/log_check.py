"""Checking the audit log, and the policy's tables against it.

The chain shows only that the log was not edited. Reports are made from the tables.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row, select

from dyme_adapters.canonical import digest_of
from dyme_service.audit import chain
from dyme_service.audit.chain import Verdict
from dyme_service.audit.log import AuditLog, head_of
from dyme_service.db.database import Database
from dyme_service.db.release_tables import release_entries, release_history, releases
from dyme_service.db.tables import licences, notice_files, notices, reviews
from dyme_service.evidence.replay import Fields, Replay, Span, replay
from dyme_service.policy.corrections import IS_CORRECTION
from dyme_service.policy.notices.notice import Notice
from dyme_service.releases.conversion import file_ids
from dyme_service.releases.history import UNLISTED, rows_digest

Rows = Sequence[Row[*tuple[Any, ...]]]
Versions = dict[int, tuple[set[tuple[str, str]], str]]
"""For each policy version that has release rows: its concepts with their outcomes, and its hash."""


@dataclass(frozen=True)
class LogCheck:
    head: tuple[int, str]
    verdict: Verdict
    discrepancies: tuple[str, ...] = ()
    """Where the tables differ from a sound log. They name no claimant, customer or concept."""


def check_log(
    database: Database, audit: AuditLog, heads: Iterable[str] = (), notice: Notice | None = None
) -> LogCheck:
    """Verify the audit chain, and compare the tables with it. Only `notice`'s files are hashed."""
    with database.read() as tx:  # One snapshot, in which each change has its entry.
        head, published = head_of(tx), _versions(tx)
        listed, licensed, in_force, history = (
            tx.execute(select(table)).all()
            for table in (notices, licences, releases, release_history)
        )
        terms = (column for column in reviews.c if column is not reviews.c.embedding)
        corrected = tx.execute(select(*terms).where(IS_CORRECTION)).all()
    verdict = chain.verify(audit.through(head[0]), heads)
    if not verdict.intact:
        return LogCheck(head, verdict)
    logged = replay(audit.through(head[0]))
    found = (
        *(_files(database, audit, notice) if notice else ()),
        *_rows("Notice", listed, logged.notices),
        *_rows("Licence", licensed, logged.licences),
        *_rows("Correction", corrected, logged.corrections),
        *_releases(history, published, logged),
        *_models(database, in_force, logged),
    )
    return LogCheck(head, verdict, found)


def _files(database: Database, audit: AuditLog, notice: Notice) -> Iterator[str]:
    with database.read() as tx:
        files = tx.execute(select(notice_files).filter_by(notice_id=notice.id)).one()
    if digest_of(files.original) != notice.digest:
        yield "This notice's stored file does not have its SHA-256."
    read = {"listing": digest_of(files.listing.encode()), "concepts": len(notice.hierarchy.leaves)}
    entries = audit.newest(subject=notice.id)
    if any(each.details.get(name, read[name]) != read[name] for each in entries for name in read):
        yield "This notice's names are not those that were read from its file."


def _rows(kind: str, rows: Rows, logged: Mapping[str, Fields]) -> Iterator[str]:
    for id in sorted(logged.keys() - {row.id for row in rows}):
        yield f"{kind} {id} is in the log, and missing from the database."
    for row in rows:
        if row.id not in logged:
            yield f"{kind} {row.id} is in the database, and the log has no entry for it."
        for column, value in logged.get(row.id, {}).items():
            if not _agrees(getattr(row, column), value):
                said = _written(value) if isinstance(value, Span) else "something else"
                yield f"{kind} {row.id}: for “{column.replace('_', ' ')}”, the log has {said}."


def _versions(tx: Connection) -> Versions:
    found = {}
    stored = tx.execute(select(release_entries).order_by("policy_version")).mappings()
    for version, group in groupby(stored, key=lambda row: row["policy_version"]):
        rows = list(group)
        changes = {(row["concept"], row["outcome"]) for row in rows if row["outcome"] != UNLISTED}
        found[version] = changes, rows_digest(rows)
    return found


def _releases(history: Rows, published: Versions, logged: Replay) -> Iterator[str]:
    records = {row.policy_version: row for row in history}
    for version in sorted(published.keys() | logged.publications.keys()):
        changes, digest = published.get(version, (set(), rows_digest(())))
        span, expected = logged.publications.get(version, (None, set()))
        entry, record = logged.release_entries.get(version), records.get(version)
        if not entry or changes != expected or entry.details.get("rows_sha256", digest) != digest:
            yield f"Policy version {version} changed other adapters than the log says."
        elif span and not _agrees(record and record.at, span):
            yield f"The log has the adapters of policy version {version} at {_written(span)}."
        elif record and record.release_id != entry.subject:
            yield f"The log has another id for the release of policy version {version}."


def _models(database: Database, in_force: Rows, logged: Replay) -> Iterator[str]:
    """Check each model's release in force, and the last one whose id is the hash of a file."""
    ids = {row.fingerprint: row.release_id for row in in_force}
    wrong = {model for model, id in logged.releases.items() if ids.get(model) != id}
    files = {
        entry.details["fingerprint"]: (version, entry.subject)
        for version, entry in logged.release_entries.items()
        if "rows_sha256" not in entry.details
    }
    with database.read() as tx:
        wrong |= {m for m, (version, id) in files.items() if id not in file_ids(tx, m, version)}
    for model in sorted(wrong):
        yield f"The adapters of model {model[:12]} are not those in the log."


def _agrees(stored: Any, logged: Any) -> bool:
    if isinstance(logged, Span):
        return stored is not None and logged.earliest <= stored <= logged.latest
    return bool(stored == logged)


def _written(span: Span) -> str:
    return f"{span.latest.day} {span.latest:%b %Y, %H:%M:%S} UTC"
