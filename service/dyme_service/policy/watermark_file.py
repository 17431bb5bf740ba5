"""A watermark's contents: a JSON copy of the policy's rows, which repairs a restored database."""

import json
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from sqlalchemy import Connection, Table, select

from dyme_service.db.schema import Instant
from dyme_service.db.tables import (
    head,
    keys,
    licences,
    notice_files,
    notices,
    reference_pictures,
    reviews,
)
from dyme_service.policy.corrections import IS_CORRECTION
from dyme_service.policy.notices.notice import LIVE

Columns = dict[str, Any]
FORMAT = 1
LIST_FACTS = ("digest", "filename", "reference", "claimant", "effective_at")
"""The columns that identify a live list. dyme 0.1.0 marked nothing else."""
REVOKED_KEYS = select(keys.c.id).where(keys.c.revoked_at.is_not(None))
_CORRECTIONS = select(
    *reviews.c["id", "status", "source", "concept", "name", "tenant", "job_id", "receipt", "score"],
    *reviews.c["redrawn", "outcome", "times", "seen_at"],
    *reviews.c["correction", "encoder", "embedding_digest"],
).where(IS_CORRECTION)


@dataclass(frozen=True)
class Watermark:
    """What one database held at a policy version, oldest first, without the uploaded lists."""

    version: int
    notices: list[Columns]
    licences: list[Columns] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    """By notice id, the JSON file of each alias added from a review, as no user has a copy."""
    pictures: dict[str, dict[str, str]] = field(default_factory=dict)
    """By notice id, the SHA-256 of each reference picture by name. dyme 0.2.0 marked none."""
    corrections: list[Columns] = field(default_factory=list)
    """The reviews that hold a correction, without their prompts and embeddings."""
    revoked_keys: list[str] = field(default_factory=list)
    whole: bool = True
    """False if it lacks the ended notices and the licences, as when dyme 0.1.0 wrote it."""

    @property
    def live(self) -> list[Columns]:
        return [row for row in self.notices if row["status"] in LIVE]

    @property
    def embeddings(self) -> set[str]:
        """The digests of its corrections' embeddings."""
        return {row["embedding_digest"] for row in self.corrections}

    @classmethod
    def read(cls, tx: Connection) -> Self:
        ids = select(notices.c.id).filter_by(kind="alias")
        files = select(*notice_files.c["notice_id", "original"])
        aliases = tx.execute(files.where(notice_files.c.notice_id.in_(ids)))
        pictures: dict[str, dict[str, str]] = {}
        named = select(*reference_pictures.c["owner", "name", "digest"])
        for id, name, digest in tx.execute(named.where(reference_pictures.c.owner == notices.c.id)):
            pictures.setdefault(id, {})[name] = digest
        return cls(
            tx.execute(select(head.c.version)).scalar_one(),
            [row._asdict() for row in tx.execute(select(notices).order_by("number"))],
            [row._asdict() for row in tx.execute(select(licences).order_by("granted_at"))],
            {id: bytes(file).decode() for id, file in aliases},
            pictures,
            [row._asdict() for row in tx.execute(_CORRECTIONS.order_by("seen_at", "id"))],
            list(tx.scalars(REVOKED_KEYS)),
        )

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        version = int(record["version"])
        if not (rows := record.get("rows")):
            return cls(version, [_whole_row(x, version) for x in record["lists"]], whole=False)
        return cls(
            version,
            [_parsed(row, notices) for row in rows["notices"]],
            [_parsed(row, licences) for row in rows["licences"]],
            dict(rows["aliases"]),
            dict(rows.get("pictures", {})),
            [_parsed(row, reviews) for row in rows.get("corrections", ())],
            list(rows.get("revoked_keys", ())),
        )

    def to_bytes(self) -> bytes:
        # An earlier dyme, which may share the store, needs `lists`.
        lists = [{f: row[f] for f in LIST_FACTS} for row in self.live if row["kind"] == "list"]
        rows = {name: part for name, part in vars(self).items() if name not in ("version", "whole")}
        record = {"format": FORMAT, "version": self.version, "lists": lists, "rows": rows}
        return json.dumps(record, default=datetime.isoformat, separators=(",", ":")).encode()


def _parsed(row: Columns, table: Table) -> Columns:
    """Parse the timestamps in a row from JSON, and drop any column that `table` does not have."""
    times = {column.name for column in table.c if isinstance(column.type, Instant)}
    known = ((name, value) for name, value in row.items() if name in table.c)
    return {name: datetime.fromisoformat(v) if v and name in times else v for name, v in known}


def _whole_row(facts: Columns, version: int) -> Columns:
    """Make a notice's row from the `LIST_FACTS` that dyme 0.1.0 marked."""
    row, now = _parsed({name: facts[name] for name in LIST_FACTS}, notices), datetime.now(UTC)
    return row | {
        "id": f"ntc_{secrets.token_hex(8)}",
        "kind": "list",
        "status": "in_force" if row["effective_at"] <= now else "scheduled",
        "policy_version": version,
        "received_at": min(row["effective_at"], now),
        "received_by": "unknown",
    }
