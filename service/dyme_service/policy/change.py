"""The making of one policy version, and the changes that dates make by arriving."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, func, select, update

from dyme_service.audit import log as audit
from dyme_service.auth.actor import Actor
from dyme_service.db.tables import head, licences, notices
from dyme_service.policy.notices.notice import LIVE

Part = Literal["hierarchy", "licences", "releases"]


@dataclass
class Change:
    """A transaction that holds the policy lock. If it records nothing, there is no new version."""

    tx: Connection
    by: Actor
    version: int
    now: datetime
    parts: set[Part] = field(default_factory=set)

    def record(self, part: Part, action: str, subject: str, **details: Any) -> None:
        self.parts.add(part)
        audit.append(self.tx, str(self.by), action, subject, policy_version=self.version, **details)

    def seal(self) -> None:
        if not self.parts:
            return
        values: dict[str, Any] = {"version": self.version, "next_date": _next_date(self.tx)}
        if "hierarchy" in self.parts:
            values["hierarchy_version"] = self.version
        if self.parts != {"releases"}:
            values["scope_version"] = self.version
        self.tx.execute(update(head).values(values))


def _next_date(tx: Connection) -> datetime | None:
    starts = select(func.min(notices.c.effective_at)).where(notices.c.status == "scheduled")
    ends = select(func.min(licences.c.ends_at)).where(licences.c.status == "active")
    return min(filter(None, (tx.scalar(starts), tx.scalar(ends))), default=None)


def apply_dates(change: Change) -> None:
    """Put in force the notices whose day has come, and end the licences whose day has passed."""
    due = (notices.c.status == "scheduled") & (notices.c.effective_at <= change.now)
    for notice in change.tx.execute(select(notices).where(due).order_by(notices.c.number)).all():
        change.tx.execute(update(notices).filter_by(id=notice.id).values(status="in_force"))
        change.record("hierarchy", "notice.effective", notice.id, effective_at=notice.effective_at)
        supersede(change, notice.replaces, notice.id, notice.effective_at)
    over = (licences.c.status == "active") & (licences.c.ends_at <= change.now)
    for licence in change.tx.execute(select(licences).where(over)).all():
        change.tx.execute(update(licences).filter_by(id=licence.id).values(status="ended"))
        change.record("licences", "licence.ended", licence.id, ends_at=licence.ends_at)


def supersede(
    change: Change, old: str | None, new: str, at: datetime, statuses: tuple[str, ...] = LIVE
) -> None:
    """End a notice that was amended, and any that it was itself waiting to replace."""
    while old:
        notice = change.tx.execute(select(notices).filter_by(id=old)).one()
        if notice.status in statuses:
            ended = {"status": "replaced", "replaced_by": new, "ended_at": at}
            change.tx.execute(update(notices).filter_by(id=old).values(ended))
            change.record("hierarchy", "notice.replaced", old, replaced_by=new)
        old = notice.replaces
