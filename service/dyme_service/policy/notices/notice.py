"""A takedown notice, and how it is kept in SQL."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, Row, Select, select

from dyme.concepts.concept import Action
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists.references import ReferencePicture
from dyme_adapters.errors import DymeError
from dyme_service.db.tables import notice_files, notices

LISTING_FORMAT = 1
NoticeKind = Literal["list", "alias"]
NoticeStatus = Literal["scheduled", "in_force", "withdrawn", "replaced"]
LIVE: tuple[NoticeStatus, ...] = ("scheduled", "in_force")


@dataclass(frozen=True)
class Submission:
    """What an officer hands in."""

    file: bytes
    filename: str
    reference: str = ""
    claimant: str = ""
    effective_at: datetime | None = None
    replaces: str | None = None
    kind: NoticeKind = "list"
    pictures: tuple[ReferencePicture, ...] = ()
    action: Action | None = None
    """`refuse` covers every row. None is `erase`, or in an amendment, what the notice had."""


@dataclass(frozen=True)
class NoticeRecord:
    """A notice without its list, which may be long."""

    number: int
    id: str
    kind: NoticeKind
    status: NoticeStatus
    policy_version: int
    """The policy version that its upload made."""
    filename: str
    digest: str
    """The SHA-256 of the original file."""
    reference: str
    claimant: str
    received_at: datetime
    received_by: str
    effective_at: datetime
    ended_at: datetime | None
    replaces: str | None
    replaced_by: str | None
    action: Action
    amends: str | None
    """While it is scheduled, the notice in force that it will replace on its date."""


@dataclass(frozen=True)
class Notice(NoticeRecord):
    """A notice with its list."""

    hierarchy: Hierarchy
    warnings: tuple[str, ...]
    repeated: bool = False
    """Whether the upload that returned it was a repeat, and changed nothing."""


def listing(hierarchy: Hierarchy, warnings: Iterable[str]) -> str:
    """Serialize a list as it was read on the day, so that no upgrade changes what is in force."""
    return json.dumps(
        {"format": LISTING_FORMAT, "concepts": hierarchy.to_records(), "warnings": [*warnings]}
    )


def records(tx: Connection, query: Select) -> list[NoticeRecord]:
    """Run a query on `notices`."""
    return [
        NoticeRecord(**row._asdict(), amends=_amended(tx, row)) for row in tx.execute(query).all()
    ]


def with_lists(
    tx: Connection, found: Iterable[NoticeRecord], known: Iterable[Notice] = ()
) -> list[Notice]:
    """These notices with their lists. Those of the ones already `known` are not read again."""
    read = {notice.id: (notice.hierarchy, notice.warnings) for notice in known}
    listed = []
    for record in found:
        hierarchy, warnings = read.get(record.id) or _listing(tx, record.id)
        listed.append(Notice(**vars(record), hierarchy=hierarchy, warnings=warnings))
    return listed


def load(tx: Connection, query: Select, known: Iterable[Notice] = ()) -> list[Notice]:
    return with_lists(tx, records(tx, query), known)


def live() -> Select:
    return select(notices).where(notices.c.status.in_(LIVE)).order_by(notices.c.number)


def _amended(tx: Connection, row: Row[Any]) -> str | None:
    """An amendment of a scheduled amendment waits to replace what that one did."""
    earlier: str | None = row.replaces if row.status == "scheduled" else None
    while earlier:
        found = tx.execute(select(*notices.c["status", "replaces"]).filter_by(id=earlier)).first()
        if found and found.status == "in_force":
            break
        earlier = found.replaces if found else None
    return earlier


def _listing(tx: Connection, notice_id: str) -> tuple[Hierarchy, tuple[str, ...]]:
    query = select(notice_files.c.listing).where(notice_files.c.notice_id == notice_id)
    record = json.loads(tx.execute(query).scalar_one())
    if record["format"] != LISTING_FORMAT:
        raise DymeError(f"Notice {notice_id} has format {record['format']}. Upgrade dyme.")
    return Hierarchy.from_records(record["concepts"]), tuple(record["warnings"])
