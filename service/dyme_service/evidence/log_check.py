"""Checking the audit log, and the policy's tables against it.

The chain shows only that the log was not edited. Reports are made from the tables.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, select

from dyme_adapters.canonical import digest_of
from dyme_adapters.release import Release
from dyme_service.audit import chain
from dyme_service.audit.chain import Verdict
from dyme_service.audit.log import AuditLog, head_of
from dyme_service.db.database import Database
from dyme_service.db.release_tables import publications, release_history, releases
from dyme_service.db.tables import licences, notice_files, notices
from dyme_service.evidence.replay import Fields, Replay, Span, replay
from dyme_service.policy.notices.notice import Notice

Rows = Sequence[Row[*tuple[Any, ...]]]


@dataclass(frozen=True)
class LogCheck:
    head: tuple[int, str]
    verdict: Verdict
    discrepancies: tuple[str, ...] = ()
    """Where the tables differ from a sound log. They name no claimant, customer or concept."""


def check_log(
    database: Database, audit: AuditLog, heads: Iterable[str] = (), notice: Notice | None = None
) -> LogCheck:
    """Files are too large to be read for every notice, so only those of `notice` are checked."""
    changes = select(*publications.c["policy_version", "concept", "outcome"])
    with database.read() as tx:  # One snapshot, in which each change has its entry.
        head, published = head_of(tx), tx.execute(changes).all()
        listed, licensed, in_force, history = (
            tx.execute(select(table)).all()
            for table in (notices, licences, releases, release_history)
        )
    verdict = chain.verify(audit.through(head[0]), heads)
    if not verdict.intact:
        return LogCheck(head, verdict)
    logged = replay(audit.through(head[0]))
    found = (
        *(_files(database, audit, notice) if notice else ()),
        *_rows("Notice", listed, logged.notices),
        *_rows("Licence", licensed, logged.licences),
        *_releases(in_force, history, published, logged),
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


def _releases(in_force: Rows, history: Rows, published: Rows, logged: Replay) -> Iterator[str]:
    for row in in_force:
        if digest_of(row.body) != logged.releases.get(row.fingerprint, Release(row.fingerprint).id):
            yield f"The adapters of model {row.fingerprint[:12]} are not those in the log."
    times, changes = {row.policy_version: row.at for row in history}, defaultdict(set)
    for version, concept, outcome in published:
        changes[version].add((concept, outcome))
    for version in sorted(changes.keys() | logged.publications.keys()):
        span, expected = logged.publications.get(version, (None, set()))
        if changes[version] != expected:
            yield f"Policy version {version} changed other adapters than the log says."
        elif span and not _agrees(times.get(version), span):
            yield f"The log has the adapters of policy version {version} at {_written(span)}."


def _agrees(stored: Any, logged: Any) -> bool:
    if isinstance(logged, Span):
        return stored is not None and logged.earliest <= stored <= logged.latest
    return bool(stored == logged)


def _written(span: Span) -> str:
    return f"{span.latest.day} {span.latest:%b %Y, %H:%M:%S} UTC"
