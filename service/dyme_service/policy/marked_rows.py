"""A JSON copy of the policy's rows, kept in the store to repair a restored database."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from sqlalchemy import Connection, Table, select

from dyme_service.db.schema import Instant
from dyme_service.db.tables import licences, notice_files, notices, reference_pictures, reviews
from dyme_service.policy.corrections import IS_CORRECTION

Columns = dict[str, Any]
_CORRECTIONS = select(
    *reviews.c["id", "status", "source", "concept", "name", "tenant", "job_id", "receipt", "score"],
    *reviews.c["redrawn", "outcome", "times", "seen_at"],
    *reviews.c["correction", "encoder", "embedding_digest"],
).where(IS_CORRECTION)


@dataclass(frozen=True)
class MarkedRows:
    """Every row of the notice and licence tables, oldest first, without the uploaded lists."""

    notices: list[Columns]
    licences: list[Columns]
    aliases: dict[str, str]
    """By notice id, the JSON file of each alias added from a review, as no user has a copy."""
    pictures: dict[str, dict[str, str]]
    """By notice id, the SHA-256 of each reference picture by name. dyme 0.2.0 marked none."""
    corrections: list[Columns]
    """The reviews that hold a correction, without their prompts and embeddings."""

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
            [row._asdict() for row in tx.execute(select(notices).order_by("number"))],
            [row._asdict() for row in tx.execute(select(licences).order_by("granted_at"))],
            {id: bytes(file).decode() for id, file in aliases},
            pictures,
            [row._asdict() for row in tx.execute(_CORRECTIONS.order_by("seen_at", "id"))],
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            [_parsed(row, notices) for row in record["notices"]],
            [_parsed(row, licences) for row in record["licences"]],
            dict(record["aliases"]),
            dict(record.get("pictures", {})),
            [_parsed(row, reviews) for row in record.get("corrections", ())],
        )

    def record(self) -> dict[str, Any]:
        return {
            "notices": [_written(row) for row in self.notices],
            "licences": [_written(row) for row in self.licences],
            "aliases": self.aliases,
            "pictures": self.pictures,
            "corrections": [_written(row) for row in self.corrections],
        }


def _written(row: Columns) -> Columns:
    return {name: v.isoformat() if isinstance(v, datetime) else v for name, v in row.items()}


def _parsed(row: Columns, table: Table) -> Columns:
    """Parse the timestamps in a row from JSON, and drop any column that `table` does not have."""
    times = {column.name for column in table.c if isinstance(column.type, Instant)}
    known = ((name, value) for name, value in row.items() if name in table.c)
    return {name: datetime.fromisoformat(v) if v and name in times else v for name, v in known}
