"""The job queue in SQL: tenants' turns, workers' leases, and expiry, for every kind of job.

Each kind has its own turns and its own limit, because a worker has separate slots for each.
Each claim is a numbered attempt, and only the latest attempt can end the job.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, tuple_

from dyme_service.db.database import Database, lock, now
from dyme_service.db.tables import jobs
from dyme_service.errors import NotFound
from dyme_service.jobs.job import GENERATE, INSPECT, KINDS, UNFINISHED, AnyJob, Job, JobOf, Kind
from dyme_service.jobs.problem import WORKER_LOST, Problem, Throttled
from dyme_service.jobs.records import from_record, to_record

MAX_DELIVERIES = 3
"""How often a job may lose its worker before it fails: once in a batch, then twice alone."""
RESERVED_SHARE = 0.01
"""The share of the queue's limit that a tenant can always use, however full others keep it."""

_queued, _running = jobs.c.status == "queued", jobs.c.status == "running"
_unfinished = jobs.c.status.in_(UNFINISHED)
_generation = jobs.c.kind == GENERATE.name
_this_job = jobs.c.id == bindparam("job")

# Every job runs these statements, and building one takes longer than running it.
_INSERT = jobs.insert()
_FIND = select(jobs).where(_this_job, _generation)
_TURNS = (
    select(jobs.c.tenant, func.count(), func.min(jobs.c.turn), func.max(jobs.c.turn))
    .where(_queued, jobs.c.kind == bindparam("kind"))
    .group_by(jobs.c.tenant)
)
_NEXT = (
    select(jobs)
    .where(_queued, jobs.c.kind == bindparam("kind"))
    .where(jobs.c.needs.is_(None) | (jobs.c.needs == bindparam("offer")))
    .order_by(jobs.c.turn, jobs.c.created_at)
    .limit(1)
    .with_for_update(skip_locked=True)
)
_CHANGE = jobs.update().where(_this_job)
_CHANGE_IF_HELD = _CHANGE.where(_running, jobs.c.attempt == bindparam("number"))


@dataclass(frozen=True)
class Backlog:
    queued: int
    running: int
    oldest_seconds: float


class JobQueue:
    """Adds jobs, leases them to workers, takes back the lost ones, and finds the expired."""

    def __init__(self, database: Database, lease_seconds: float) -> None:
        self.database, self.term = database, timedelta(seconds=lease_seconds)

    @contextmanager
    def adding(self) -> Iterator[Connection]:
        """Open a transaction for `add`. Only one runs at a time, so no race can pass a limit."""
        with self.database.write() as tx:
            lock(tx, "intake")
            yield tx

    def check_room(self, kind: Kind, tenant: str, limit: int) -> None:
        """Raise Throttled if `add` would, so that a request is refused before any work on it."""
        with self.database.read_once() as tx:
            _last_turn(tx, kind, tenant, limit)

    def add(
        self, tx: Connection, job: AnyJob, work: int, limit: int | None, **columns: str | None
    ) -> None:
        """Queue a job behind its own tenant's jobs. Raises Throttled if `limit` jobs are waiting.

        Turns are counted in `work`: the job's cost in images of the model's default settings.
        """
        last = _last_turn(tx, job.kind, job.tenant, limit)
        row = {name: value for name, value in vars(job).items() if name in jobs.c}
        row |= {"kind": job.kind.name, "request": to_record(job.params), "turn": last + work}
        tx.execute(_INSERT, row | {"body_digest": ""} | columns)

    def find(self, job_id: str) -> Job | None:
        """Find a generation by an id that a caller gave. Jobs of other kinds are internal."""
        if not re.fullmatch(r"[0-9a-f]{32}", job_id):
            return None
        with self.database.read_once() as tx:
            row = tx.execute(_FIND, {"job": job_id}).first()
        return job_from(row) if row else None

    def get(self, job_id: str, tenant: str) -> Job:
        """Get a tenant's generation. Another tenant's raises NotFound, as a missing one does."""
        job = self.find(job_id)
        if job is None or job.tenant != tenant:
            raise NotFound("There is no such job. It may have expired.")
        return job

    def unfinished(self, among: Collection[str]) -> set[str]:
        with self.database.read() as tx:
            return set(tx.scalars(select(jobs.c.id).where(jobs.c.id.in_(among), _unfinished)))

    def existing(self, among: Collection[str]) -> set[str]:
        with self.database.read() as tx:
            return set(tx.scalars(select(jobs.c.id).where(jobs.c.id.in_(among))))

    def backlog(self, kind: Kind) -> Backlog:
        counts = select(func.count().filter(_queued), func.count().filter(_running))
        query = counts.add_columns(func.min(jobs.c.created_at).filter(_queued))
        with self.database.read() as tx:
            found = tx.execute(query.where(_unfinished, jobs.c.kind == kind.name))
            queued, running, oldest = found.one()
            return Backlog(queued, running, (now(tx) - oldest).total_seconds() if oldest else 0)

    def recent_prompts(self, limit: int = 10_000) -> list[str]:
        """The prompts of the generations that have not expired, newest first."""
        newest = select(jobs.c.request).where(_generation).order_by(jobs.c.created_at.desc())
        with self.database.read() as tx:
            records = tx.scalars(newest.limit(limit))
            return [from_record(GENERATE.params, record).prompt for record in records]

    def cancel(self, job: AnyJob) -> None:
        """Cancel a job unless it has ended. Its worker finds out when it renews the lease."""
        with self.database.write() as tx:
            tx.execute(_CHANGE.where(_unfinished), {"job": job.id} | _ending(tx, "cancelled"))

    def claim(self, kind: Kind, worker: str, offer: str | None) -> AnyJob | None:
        """Lease the next queued job to a worker, skipping those that need what it lacks.

        `offer` is what it has: its model's fingerprint, or a judge. The returned job's `deliveries`
        is how many workers were lost while they ran it, so 0 the first time.
        """
        with self.database.write() as tx:
            if not (row := tx.execute(_NEXT, {"kind": kind.name, "offer": offer}).first()):
                return None
            claimed = {
                "status": "running",
                "worker": worker,
                "lease_until": now(tx) + self.term,
                "attempt": row.attempt + 1,
                "deliveries": row.deliveries or 1,
            }
            tx.execute(_CHANGE, {"job": row.id, **claimed})
        return replace(job_from(row), status="running", attempt=row.attempt + 1)

    def count_delivery(self, job: AnyJob) -> None:
        """Count a redelivery, once the job runs alone and a crash would be its own fault."""
        with self.database.write() as tx:
            _change(tx, job, deliveries=job.deliveries + 1)

    def renew(self, held: Sequence[AnyJob]) -> set[tuple[str, int]]:
        """Extend leases, and give the (id, attempt) of each job not cancelled or taken back."""
        attempts = tuple_(jobs.c.id, jobs.c.attempt).in_([(job.id, job.attempt) for job in held])
        wanted = jobs.update().where(attempts, jobs.c.status.not_in(("queued", "cancelled")))
        with self.database.write() as tx:
            renewal = wanted.values(lease_until=now(tx) + self.term)
            return {(id, n) for id, n in tx.execute(renewal.returning(jobs.c.id, jobs.c.attempt))}

    def succeed(self, tx: Connection, job: AnyJob, result: object, moment: datetime) -> bool:
        """Mark a job succeeded within `tx`. False if the attempt no longer holds it."""
        return _change(tx, job, status="succeeded", ended_at=moment, result=to_record(result))

    def fail(self, job: AnyJob, problem: Problem) -> None:
        with self.database.write() as tx:
            _change(tx, job, error=to_record(problem), **_ending(tx, "failed"))

    def hand_back(self, job: AnyJob, **columns: str) -> None:
        """Return a job to its place in the queue, without counting this delivery against it."""
        with self.database.write() as tx:
            _change(tx, job, status="queued", deliveries=job.deliveries, **columns)

    def take_back(self, job: AnyJob) -> int:
        return self._take_back((jobs.c.id == job.id) & (jobs.c.attempt == job.attempt))

    def take_back_from(self, kind: Kind, worker: str) -> int:
        return self._take_back((jobs.c.kind == kind.name) & (jobs.c.worker == worker))

    def take_back_expired(self) -> int:
        with self.database.read() as tx:
            expired = jobs.c.lease_until < now(tx)
            if not tx.scalar(select(jobs.c.id).where(_running, expired).limit(1)):
                return 0
        return self._take_back(expired)

    def unpin(self, live: Collection[str]) -> None:
        """Let any worker take the generations that wait for a model whose workers have gone."""
        stranded = jobs.c.needs.is_not(None) & jobs.c.needs.not_in(live)
        with self.database.write() as tx:
            tx.execute(jobs.update().where(_queued, _generation, stranded).values(needs=None))

    def expired(self, keep_seconds: float, limit: int) -> list[str]:
        """The ids of old jobs: those that ended, and inspections, which nobody awaits that long."""
        with self.database.read() as tx:
            cutoff = now(tx) - timedelta(seconds=keep_seconds)
            over = (jobs.c.ended_at < cutoff) | (jobs.c.kind == INSPECT.name)
            old = select(jobs.c.id).where(jobs.c.created_at < cutoff, over)
            return list(tx.scalars(old.order_by(jobs.c.created_at).limit(limit)))

    def forget(self, job_ids: Collection[str]) -> None:
        with self.database.write() as tx:
            tx.execute(jobs.delete().where(jobs.c.id.in_(job_ids)))

    def _take_back(self, which: ColumnElement[bool]) -> int:
        """Queue running jobs again, or fail those at MAX_DELIVERIES. Returns how many in all."""
        lost = jobs.update().where(_running, which)
        with self.database.write() as tx:
            failure = {"error": to_record(WORKER_LOST)} | _ending(tx, "failed")
            failed = tx.execute(lost.where(jobs.c.deliveries >= MAX_DELIVERIES), failure).rowcount
            return failed + tx.execute(lost.values(status="queued")).rowcount


def job_from(row: Any) -> AnyJob:
    """The job that a row of the `jobs` table holds."""
    fields = {name: value for name, value in row._mapping.items() if name in JobOf.__annotations__}
    fields["kind"] = kind = KINDS[row.kind]
    fields["result"] = row.result and from_record(kind.result, row.result)
    fields["error"] = row.error and from_record(Problem, row.error)
    return JobOf(params=from_record(kind.params, row.request), **fields)


def _last_turn(tx: Connection, kind: Kind, tenant: str, limit: int | None) -> int:
    """The turn of a tenant's last waiting job, or else the front's. Raises Throttled if full."""
    tenants = tx.execute(_TURNS, {"kind": kind.name}).all()
    queued = sum(count for _, count, _, _ in tenants)
    front = min((first for _, _, first, _ in tenants), default=0)
    own = {name: (count, last) for name, count, _, last in tenants}
    count, last = own.get(tenant, (0, front))
    if limit is not None and queued >= limit and count >= RESERVED_SHARE * limit:
        raise Throttled("queue_full", f"{queued:,} jobs are waiting. Try again shortly.", 5)
    return int(last)


def _change(tx: Connection, job: AnyJob, **columns: Any) -> bool:
    """Update a job's row, if this attempt still holds the job."""
    held = {"job": job.id, "number": job.attempt}
    return bool(tx.execute(_CHANGE_IF_HELD, held | columns).rowcount)


def _ending(tx: Connection, status: str) -> dict[str, Any]:
    """The columns of a job that ends with no result. Its Idempotency-Key can be used again."""
    return {"status": status, "ended_at": now(tx), "idempotency_key": None}
