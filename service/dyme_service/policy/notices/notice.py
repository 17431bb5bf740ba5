"""The takedown notice, which is an uploaded list of concepts, and the queries that load it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, Row, Select, select

from dyme.concepts.concept import Action
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import mark_wholes
from dyme.concepts.lists.references import ReferencePicture
from dyme_adapters.errors import DymeError
from dyme_service.db.tables import notice_files, notices

LISTING_FORMAT = 1
NoticeKind = Literal["list", "alias"]
NoticeStatus = Literal["scheduled", "in_force", "withdrawn", "replaced"]
LIVE: tuple[NoticeStatus, ...] = ("scheduled", "in_force")
"""The statuses of a notice that has not ended."""


@dataclass(frozen=True)
class Submission:
    """An uploaded takedown list with its form fields, before it is validated and parsed."""

    file: bytes
    filename: str
    reference: str = ""
    claimant: str = ""
    effective_at: datetime | None = None
    replaces: str | None = None
    kind: NoticeKind = "list"
    pictures: tuple[ReferencePicture, ...] = ()
    action: Action | None = None
    """`refuse` applies to every row. None means `erase`, unless an amendment inherits it."""
    source_file: bytes | None = None
    """The claimant's own list, if `file` adds members to it. It is recorded first, and amended."""
    source_filename: str | None = None

    @property
    def source(self) -> "Submission | None":
        if self.source_file is None:
            return None
        return replace(self, file=self.source_file, filename=self.source_filename or "")


@dataclass(frozen=True)
class NoticeRecord:
    """A takedown notice's row in the database, without its list of concepts, which may be long."""

    number: int
    id: str
    kind: NoticeKind
    status: NoticeStatus
    policy_version: int
    """The policy version that was created by uploading this notice."""
    filename: str
    digest: str
    """The SHA-256 of the uploaded list's file."""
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
    """For a scheduled amendment, the id of the notice in force that it will replace."""

    @property
    def was_expanded(self) -> bool:
        """Whether this is a claimant's own file, amended as it came by one that adds members."""
        return self.status == "replaced" and self.ended_at == self.received_at


@dataclass(frozen=True)
class Notice(NoticeRecord):
    """A takedown notice with its parsed list of concepts, and the warnings from parsing it."""

    hierarchy: Hierarchy
    warnings: tuple[str, ...]
    repeated: bool = False
    """Whether this notice was returned for a duplicate upload, which changed nothing."""


def listing(hierarchy: Hierarchy, warnings: Iterable[str]) -> str:
    """Serialize a parsed list for storage, so that a later parser cannot change its meaning."""
    return json.dumps(
        {"format": LISTING_FORMAT, "concepts": hierarchy.to_records(), "warnings": [*warnings]}
    )


def records(tx: Connection, query: Select) -> list[NoticeRecord]:
    """Run a SELECT on the notices table, and return its rows without their lists of concepts."""
    return [
        NoticeRecord(**row._asdict(), amends=_amended(tx, row)) for row in tx.execute(query).all()
    ]


def with_lists(
    tx: Connection, found: Iterable[NoticeRecord], known: Iterable[Notice] = ()
) -> list[Notice]:
    """Load each notice's list of concepts, reusing the list of any notice in `known`."""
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
    """Find the notice in force that a scheduled one will replace, through earlier amendments."""
    earlier: str | None = row.replaces if row.status == "scheduled" else None
    while earlier:
        found = tx.execute(select(*notices.c["status", "replaces"]).filter_by(id=earlier)).first()
        if found and found.status == "in_force":
            break
        earlier = found.replaces if found else None
    return earlier


def _listing(tx: Connection, notice_id: str) -> tuple[Hierarchy, tuple[str, ...]]:
    query = select(*notice_files.c["listing", "wholes"]).filter_by(notice_id=notice_id)
    stored, wholes = tx.execute(query).one()
    hierarchy, warnings = read_listing(notice_id, stored)
    hierarchy, uncaught = mark_wholes(hierarchy, wholes or (), "This list")
    return hierarchy, (*uncaught, *warnings)


def read_listing(notice_id: str, stored: str) -> tuple[Hierarchy, tuple[str, ...]]:
    """Give the list and the warnings that `listing` serialized."""
    record = json.loads(stored)
    if record["format"] != LISTING_FORMAT:
        raise DymeError(f"Notice {notice_id} has format {record['format']}. Upgrade dyme.")
    return Hierarchy.from_records(record["concepts"]), tuple(record["warnings"])
