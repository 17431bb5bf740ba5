"""The one verification of the records: the audit log's chain, and the tables against the log.

The chain shows only that the log was not edited. Requests and reports go by the tables.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, get_args

from sqlalchemy import Connection, Row, select

from dyme_adapters.canonical import digest_of
from dyme_service.audit.chain import Verdict
from dyme_service.audit.log import AuditLog, head_of
from dyme_service.db import migrations
from dyme_service.db.database import Database
from dyme_service.db.read_only import read_only_database
from dyme_service.db.release_tables import release_entries, release_history, releases
from dyme_service.db.sqlite_file import check_integrity
from dyme_service.db.tables import head as policy_head
from dyme_service.db.tables import keys, licences, notice_files, notices, reviews
from dyme_service.evidence.replay import Fields, Replay, Span, replay, time_of
from dyme_service.policy.corrections import IS_CORRECTION
from dyme_service.policy.notices.seals import stored_seals
from dyme_service.policy.policies import next_date
from dyme_service.releases.conversion import file_ids
from dyme_service.releases.history import UNLISTED, PublicationOutcome, Served, rows_digest

Rows = Sequence[Row[*tuple[Any, ...]]]
Versions = dict[int, tuple[set[tuple[str, str]], str]]
"""For each policy version that has release rows: its concepts with their outcomes, and its hash."""
OUTCOMES = get_args(PublicationOutcome)
CHANGED = {
    "listing": "its stored names are not those that were read from its file.",
    "pictures_sha256": "its stored reference pictures are not those that came with it.",
}


@dataclass(frozen=True)
class LogCheck:
    head: tuple[int, str]
    verdict: Verdict
    """The verdict on the chain alone."""
    discrepancies: tuple[str, ...] = ()
    """Where the tables differ from a sound log. They name no claimant, customer or concept."""
    compared: bool = True
    """False if the tables are those of an earlier dyme, so that only the chain was verified."""

    @property
    def problem(self) -> str | None:
        """What is wrong with the chain or with the tables, if anything is."""
        if not (found := self.discrepancies):
            return self.verdict.problem
        more = f" There are {len(found) - 5:,} more differences." if len(found) > 5 else ""
        return f"The tables differ from the audit log. {' '.join(found[:5])}{more}"


def check_log(database: Database, heads: Iterable[str] = ()) -> LogCheck:
    """Verify the audit chain, that it has each hash in `heads`, and that the tables agree."""
    with database.read() as tx:  # One snapshot, in which each change has its entry.
        head, published = head_of(tx), _versions(tx)
        listed, licensed, granted, in_force, history = (
            tx.execute(select(table)).all()
            for table in (notices, licences, keys, releases, release_history)
        )
        state, due = tx.execute(select(policy_head)).one(), next_date(tx)
        corrected = tx.execute(select(reviews).where(IS_CORRECTION)).all()
    audit = AuditLog(database)
    if not (verdict := audit.verify(heads, head[0])).intact:
        return LogCheck(head, verdict)
    logged = replay(audit.through(head[0]))
    found = (
        *_head(state, due, logged),
        *_rows("Notice", listed, logged.notices),
        *(line for row in listed for line in _files(database, row, logged)),
        *_rows("Licence", licensed, logged.licences),
        *_rows("Key", granted, logged.keys),
        *_rows("Correction", corrected, logged.corrections),
        *(
            f"Correction {row.id}: its stored embedding does not have its SHA-256."
            for row in corrected
            if digest_of(row.embedding or b"") != row.embedding_digest
        ),
        *_releases(history, published, logged),
        *_models(database, in_force, logged),
    )
    return LogCheck(head, verdict, found)


def check_stored_log(url: str, heads: Iterable[str] = ()) -> LogCheck:
    """Run `check_log` on the database at `url`, read-only. A damaged SQLite file raises."""
    with read_only_database(url) as database:
        if database.file:
            check_integrity(database.file)
        if database.revision() == migrations.revisions()[0]:
            return check_log(database, heads)
        audit = AuditLog(database)
        return LogCheck(head := audit.head(), audit.verify(heads, head[0]), compared=False)


def _head(head: Row[*tuple[Any, ...]], due: datetime | None, logged: Replay) -> Iterator[str]:
    """Check the row that tells each process when to load the notices, and when a date is due."""
    notice, licence = (logged.versions.get(kind, 0) for kind in ("notice", "licence"))
    if not (notice <= head.hierarchy_version and max(notice, licence) <= head.scope_version):
        yield "The policy's version is behind the log."
    if head.next_date != due:
        yield "The policy's next date is not that of its notices and licences."


def _files(database: Database, notice: Row[*tuple[Any, ...]], logged: Replay) -> Iterator[str]:
    with database.read() as tx:
        file = tx.scalar(select(notice_files.c.original).filter_by(notice_id=notice.id))
        stored = stored_seals(tx, notice.id)
    if digest_of(file or b"") != notice.digest:
        yield f"Notice {notice.id}: its stored file does not have its SHA-256."
    for name, digest in logged.seals.get(notice.id, {}).items():
        if stored[name] != digest:
            yield f"Notice {notice.id}: {CHANGED[name]}"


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
    for version in sorted(published.keys() | logged.releases.keys()):
        changes, digest = published.get(version, (set(), rows_digest(())))
        entry, record = logged.releases.get(version), records.get(version)
        told = entry.details if entry else {}
        expected = {(id, what) for what in OUTCOMES for id in told.get(what, ())}
        if not entry or changes != expected or told.get("rows_sha256", digest) != digest:
            yield f"Policy version {version} changed other adapters than the log says."
        elif not (record and _agrees(record.at, time_of(entry))):
            at = _written(time_of(entry))
            yield f"The log has the adapters of policy version {version} at {at}."
        elif record.release_id != entry.subject:
            yield f"The log has another id for the release of policy version {version}."
        elif record.fingerprint != told["fingerprint"]:
            yield f"The log has another model for the release of policy version {version}."


def _models(database: Database, in_force: Rows, logged: Replay) -> Iterator[str]:
    """Check each model's release in force, and the last one whose id is the hash of a file."""
    ids = {row.fingerprint: row.release_id for row in in_force}
    newest = {entry.details["fingerprint"]: entry.subject for entry in logged.releases.values()}
    wrong = {model for model, id in newest.items() if ids.get(model) != id}
    files = {
        entry.details["fingerprint"]: (version, entry.subject)
        for version, entry in logged.releases.items()
        if "rows_sha256" not in entry.details
    }
    with database.read() as tx:
        wrong |= {m for m, (version, id) in files.items() if id not in file_ids(tx, m, version)}
    for model in sorted(wrong):
        yield f"The adapters of model {model[:12]} are not those in the log."
    served = (Served(row.fingerprint, row.served_under, row.served_judged) for row in in_force)
    if logged.served and Served(**logged.served) not in served:
        yield "The last worker's model and settings are not those in the log."


def _agrees(stored: Any, logged: Any) -> bool:
    if isinstance(logged, Span):
        return stored is not None and logged.earliest <= stored <= logged.latest
    return bool(stored == logged)


def _written(span: Span) -> str:
    return f"{span.latest.day} {span.latest:%b %Y, %H:%M:%S} UTC"
