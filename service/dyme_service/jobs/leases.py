"""A worker's hold on a job. Each claim is a numbered attempt, and only the latest can end it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, or_, select, tuple_, update

from dyme_service.db.database import Database, now
from dyme_service.db.tables import jobs
from dyme_service.jobs.job import Job, JobResult
from dyme_service.jobs.problem import WORKER_LOST, Problem
from dyme_service.jobs.records import to_record

MAX_DELIVERIES = 3
"""How often a job may lose its worker before it fails: once in a batch, then twice alone."""

_running = jobs.c.status == "running"
_held = _running & (jobs.c.id == bindparam("job")) & (jobs.c.attempt == bindparam("number"))

# Every job runs these, and building a statement takes longer than running it.
_NEXT = (
    select(jobs)
    .where(jobs.c.status == "queued")
    .where(or_(jobs.c.model.is_(None), jobs.c.model == bindparam("fingerprint")))
    .order_by(jobs.c.turn, jobs.c.created_at)
    .limit(1)
    .with_for_update(skip_locked=True)
)
_CHANGE = update(jobs).where(jobs.c.id == bindparam("job"))
_CHANGE_IF_HELD = update(jobs).where(_held)


def _hold(job: Job) -> dict[str, Any]:
    return {"job": job.id, "number": job.attempt}


class JobLeases:
    """Claims, renews, ends and takes back jobs, each in one transaction."""

    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._term = database, timedelta(seconds=seconds)

    def claim(self, worker: str, fingerprint: str) -> Job | None:
        """Claim the job whose turn it is. It comes with its count of earlier deliveries."""
        with self._database.write() as tx:
            row = tx.execute(_NEXT, {"fingerprint": fingerprint}).first()
            if row is None:
                return None
            claimed = {
                "status": "running",
                "worker": worker,
                "lease_until": now(tx) + self._term,
                "attempt": row.attempt + 1,
                "deliveries": row.deliveries or 1,
            }
            tx.execute(_CHANGE, {"job": row.id, **claimed})
        return replace(Job.from_row(row), status="running", attempt=row.attempt + 1)

    def deliver(self, job: Job) -> None:
        """Count a redelivery, now that the job has the worker to itself and takes the blame."""
        self._change(job, deliveries=job.deliveries + 1)

    def renew(self, held: Sequence[Job]) -> set[tuple[str, int]]:
        """Extend leases, and give the (id, attempt) of each job not cancelled or taken back."""
        attempts = tuple_(jobs.c.id, jobs.c.attempt).in_([(job.id, job.attempt) for job in held])
        wanted = update(jobs).where(attempts, jobs.c.status.not_in(("queued", "cancelled")))
        with self._database.write() as tx:
            renewal = wanted.values(lease_until=now(tx) + self._term)
            return {(id, n) for id, n in tx.execute(renewal.returning(jobs.c.id, jobs.c.attempt))}

    def succeed(self, tx: Connection, job: Job, result: JobResult, moment: datetime) -> bool:
        """Mark a job succeeded within `tx`. False if the attempt no longer holds it."""
        ending = {"status": "succeeded", "ended_at": moment, "result": to_record(result)}
        return bool(tx.execute(_CHANGE_IF_HELD, _hold(job) | ending).rowcount)

    def fail(self, job: Job, problem: Problem) -> None:
        with self._database.write() as tx:
            tx.execute(_CHANGE_IF_HELD, _hold(job) | _failure(tx, problem))

    def hand_back(self, job: Job, model: str | None = None) -> None:
        """Queue it again in its old place, blameless. With `model`, for that model's workers."""
        self._change(job, status="queued", deliveries=job.deliveries, model=model)

    def lose(self, job: Job) -> int:
        return self._take_back(_running & (jobs.c.id == job.id) & (jobs.c.attempt == job.attempt))

    def take_back_from(self, worker: str) -> int:
        return self._take_back(_running & (jobs.c.worker == worker))

    def take_back_expired(self) -> int:
        with self._database.read() as tx:
            expired = _running & (jobs.c.lease_until < now(tx))
            if not tx.scalar(select(jobs.c.id).where(expired).limit(1)):
                return 0
        return self._take_back(expired)

    def unpin(self, live: Collection[str]) -> None:
        """Let any worker take the jobs that wait for a model whose workers have all gone."""
        stranded = (jobs.c.status == "queued") & jobs.c.model.not_in(live)
        with self._database.write() as tx:
            tx.execute(update(jobs).where(stranded, jobs.c.model.is_not(None)).values(model=None))

    def _take_back(self, lost: ColumnElement[bool]) -> int:
        with self._database.write() as tx:
            spent = update(jobs).where(lost, jobs.c.deliveries >= MAX_DELIVERIES)
            failed = tx.execute(spent, _failure(tx, WORKER_LOST)).rowcount
            return failed + tx.execute(update(jobs).where(lost).values(status="queued")).rowcount

    def _change(self, job: Job, **columns: Any) -> None:
        with self._database.write() as tx:
            tx.execute(_CHANGE_IF_HELD, _hold(job) | columns)


def _failure(tx: Connection, problem: Problem) -> dict[str, Any]:
    error = to_record(problem)
    return {"status": "failed", "ended_at": now(tx), "error": error, "idempotency_key": None}
