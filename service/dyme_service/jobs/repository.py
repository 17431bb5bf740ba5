"""Jobs as their callers and the operator see them: read, counted, cancelled and expired."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import bindparam, delete, func, select, update

from dyme_service.db.database import Database, now
from dyme_service.db.tables import jobs
from dyme_service.errors import NotFound
from dyme_service.jobs.job import UNFINISHED, Job

_unfinished = jobs.c.status.in_(UNFINISHED)
_FIND = select(jobs).where(jobs.c.id == bindparam("job"))


@dataclass(frozen=True)
class Backlog:
    queued: int
    running: int
    oldest_seconds: float


class JobRepository:
    """Reads, cancels and expires the jobs in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, job_id: str) -> Job | None:
        if not re.fullmatch(r"[0-9a-f]{32}", job_id):
            return None
        with self._database.read_once() as tx:
            row = tx.execute(_FIND, {"job": job_id}).first()
        return Job.from_row(row) if row else None

    def get(self, job_id: str, tenant: str) -> Job:
        """Get a tenant's job. Another tenant's reads just like one that never was."""
        job = self.find(job_id)
        if job is None or job.tenant != tenant:
            raise NotFound("There is no such job. It may have expired.")
        return job

    def cancel(self, job: Job) -> None:
        """Cancel a job unless it has ended. Its worker finds out when it renews the lease."""
        with self._database.write() as tx:
            ending = {"status": "cancelled", "ended_at": now(tx), "idempotency_key": None}
            tx.execute(update(jobs).where(jobs.c.id == job.id, _unfinished).values(ending))

    def unfinished(self, among: Collection[str]) -> set[str]:
        with self._database.read() as tx:
            return set(tx.scalars(select(jobs.c.id).where(jobs.c.id.in_(among), _unfinished)))

    def backlog(self) -> Backlog:
        groups = select(jobs.c.status, func.count(), func.min(jobs.c.created_at))
        with self._database.read() as tx:
            rows = tx.execute(groups.where(_unfinished).group_by(jobs.c.status)).all()
            moment = now(tx)
        found = {status: (count, oldest) for status, count, oldest in rows}
        queued, oldest = found.get("queued", (0, moment))
        running, _ = found.get("running", (0, moment))
        return Backlog(queued, running, (moment - oldest).total_seconds())

    def expired(self, keep_seconds: float, limit: int) -> list[str]:
        with self._database.read() as tx:
            cutoff = now(tx) - timedelta(seconds=keep_seconds)
            old = select(jobs.c.id).where(jobs.c.created_at < cutoff, jobs.c.ended_at < cutoff)
            return list(tx.scalars(old.order_by(jobs.c.created_at).limit(limit)))

    def forget(self, job_ids: Collection[str]) -> None:
        with self._database.write() as tx:
            tx.execute(delete(jobs).where(jobs.c.id.in_(job_ids)))
