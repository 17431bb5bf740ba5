"""The inspections in SQL. One row is a question while it waits, and then the remembered answer."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from dyme_service.db.database import Database, lock, now
from dyme_service.db.tables import inspections
from dyme_service.jobs.inspection.findings import Findings, Inspection, Subject
from dyme_service.jobs.problem import Unavailable
from dyme_service.jobs.records import from_record, to_record
from dyme_service.policy.snapshot import Policy

STATUSES = ("queued", "running", "done", "failed")
_queued = inspections.c.status == "queued"


class Uninspected(Unavailable):
    """Nothing can be said until a worker has made these inspections."""

    code = "inspection_pending"

    def __init__(self, wanted: Sequence[Inspection], policy: Policy) -> None:
        super().__init__(
            "A worker must first check the picture against the policy in force, and none has yet. "
            "Try again shortly."
        )
        self.wanted, self.policy = wanted, policy


class InspectionQueue:
    """Queues inspections, leases them to workers, and keeps their answers.

    Only a caller who is still waiting asks again, so a picture that kills workers dies out.
    """

    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database, self._term = database, timedelta(seconds=lease_seconds)

    def findings(self, wanted: Sequence[Inspection], policy: Policy) -> list[Findings]:
        """What each inspection found, as it stands under `policy`. Raises Uninspected."""
        with self._database.read_once() as tx:
            rows = _rows(tx, wanted)
        found = {each: _standing(rows.get(each.key), policy) for each in wanted}
        if missing := [each for each, findings in found.items() if not findings]:
            raise Uninspected(missing, policy)
        return [findings for findings in found.values() if findings]

    def ask(self, wanted: Sequence[Inspection], policy: Policy) -> bool:
        """Queue those that nobody has in hand. True if any were. Raises a worker's late failure."""
        queued = False
        with self._database.write() as tx:
            lock(tx, "inspections")
            rows, moment = _rows(tx, wanted), now(tx)
            fresh = {"status": "queued", "changed_at": moment, "findings": None, "problem": None}
            for each in wanted:
                row = rows.get(each.key)
                recent = row and moment - row.changed_at < self._term
                if row is None:
                    tx.execute(insert(inspections).values(vars(each) | fresh))
                elif row.status == "failed" and recent:
                    raise Unavailable(row.problem)
                elif (row.status == "running" and recent) or _standing(row, policy):
                    continue
                elif row.status != "queued":
                    tx.execute(update(inspections).filter_by(key=each.key).values(fresh))
                queued = True
        return queued

    def claim(self, subjects: Collection[Subject], most: int) -> list[Inspection]:
        """Take the oldest that wait."""
        waiting = select(inspections).where(_queued, inspections.c.subject.in_(subjects))
        oldest = waiting.order_by(inspections.c.changed_at).limit(most)
        with self._database.read_once() as tx:
            if not tx.execute(oldest).first():
                return []
        with self._database.write() as tx:
            rows = tx.execute(oldest.with_for_update(skip_locked=True)).all()
            taken = update(inspections).where(inspections.c.key.in_([row.key for row in rows]))
            tx.execute(taken.values(status="running", changed_at=now(tx)))
        return [Inspection(row.subject, row.key, row.tenant) for row in rows]

    def answer(self, inspection: Inspection, findings: Findings) -> None:
        self._end(inspection, status="done", findings=to_record(findings))

    def fail(self, inspection: Inspection, problem: str) -> None:
        self._end(inspection, status="failed", problem=problem)

    def waiting(self) -> int:
        with self._database.read_once() as tx:
            return tx.execute(select(func.count()).where(_queued)).scalar_one()

    def expired(self, keep_seconds: float, limit: int) -> list[str]:
        with self._database.read() as tx:
            old = inspections.c.changed_at < now(tx) - timedelta(seconds=keep_seconds)
            keys = select(inspections.c.key).where(inspections.c.status.in_(STATUSES), old)
            return list(tx.scalars(keys.limit(limit)))

    def forget(self, keys: Collection[str]) -> None:
        with self._database.write() as tx:
            tx.execute(delete(inspections).where(inspections.c.key.in_(keys)))

    def _end(self, inspection: Inspection, **columns: Any) -> None:
        with self._database.write() as tx:
            row = update(inspections).filter_by(key=inspection.key)
            tx.execute(row.values(changed_at=now(tx), **columns))


def _rows(tx: Connection, wanted: Sequence[Inspection]) -> dict[str, Row[Any]]:
    query = select(inspections).where(inspections.c.key.in_([each.key for each in wanted]))
    return {row.key: row for row in tx.execute(query)}


def _standing(row: Row[Any] | None, policy: Policy) -> Findings | None:
    """A row's findings, unless it has none or the policy has since reached further."""
    if row is None or row.findings is None:
        return None
    findings = from_record(Findings, row.findings)
    return findings if findings.extent.covers(policy, row.tenant) else None
