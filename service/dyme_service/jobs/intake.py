"""A job's place in the queue: idempotency, rate limits, the queue's limit, and tenants' turns."""

import math
import secrets
import uuid
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, func, insert, select

from dyme_adapters.canonical import canonical_json, digest_of
from dyme_service.auth.actor import Actor
from dyme_service.db.database import Database, lock, now
from dyme_service.db.tables import jobs
from dyme_service.errors import Invalid
from dyme_service.jobs.job import Job
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.problem import Throttled
from dyme_service.jobs.records import to_record

WINDOW = timedelta(minutes=1)
RESERVE = 0.01
"""The share of the queue's limit that a tenant can always use, however full others keep it."""

_INSERT = insert(jobs)
_WAITING = (
    select(jobs.c.tenant, func.count(), func.min(jobs.c.turn), func.max(jobs.c.turn))
    .where(jobs.c.status == "queued")
    .group_by(jobs.c.tenant)
)


class JobIntake:
    def __init__(self, database: Database, max_queued: int) -> None:
        self._database, self._max_queued = database, max_queued

    def repeated(self, params: GenerationParams, caller: Actor, idempotency_key: str) -> Job | None:
        with self._database.read() as tx:
            return _repeated(tx, params, caller, idempotency_key)

    def add(
        self, params: GenerationParams, caller: Actor, idempotency_key: str | None, request_id: str
    ) -> Job:
        with self._database.write() as tx:
            lock(tx, "intake")
            if idempotency_key and (first := _repeated(tx, params, caller, idempotency_key)):
                return first
            moment = now(tx)
            _check_rate(tx, caller, moment)
            seed = secrets.randbits(31) if params.seed is None else params.seed
            job = Job(
                id=uuid.uuid4().hex,
                tenant=caller.tenant,
                key_id=caller.id,
                request_id=request_id,
                link_secret=secrets.token_hex(32),
                params=replace(params, seed=seed),
                created_at=moment,
            )
            row = {name: value for name, value in vars(job).items() if name in jobs.c} | {
                "idempotency_key": digest_of(idempotency_key.encode()) if idempotency_key else None,
                "body_digest": _digest(params),
                "request": to_record(job.params),
                "turn": self._last_turn(tx, caller.tenant) + params.n,
            }
            tx.execute(_INSERT, row)
            return job

    def _last_turn(self, tx: Connection, tenant: str) -> int:
        """Fair queueing, counted in images: a job goes behind its own tenant's, not everyone's."""
        queued, own, front, last = 0, 0, [], None
        for name, count, lowest, highest in tx.execute(_WAITING):
            queued += count
            front.append(lowest)
            if name == tenant:
                own, last = count, highest
        if queued >= self._max_queued and own >= RESERVE * self._max_queued:
            raise Throttled("queue_full", f"{queued:,} jobs are waiting. Try again shortly.", 5)
        return min(front, default=0) if last is None else last


def _digest(params: GenerationParams) -> str:
    return digest_of(canonical_json(to_record(params)).encode())


def _repeated(
    tx: Connection, params: GenerationParams, caller: Actor, idempotency_key: str
) -> Job | None:
    same_key = jobs.c.idempotency_key == digest_of(idempotency_key.encode())
    row = tx.execute(select(jobs).where(jobs.c.tenant == caller.tenant, same_key)).first()
    if row and row.body_digest != _digest(params):
        problem = "Idempotency-Key was first used with another body. Give this request its own."
        raise Invalid("Idempotency-Key", problem)
    return Job.from_row(row) if row else None


def _check_rate(tx: Connection, caller: Actor, moment: datetime) -> None:
    if not caller.rate_limit:
        return
    blocking = tx.scalar(
        select(jobs.c.created_at)
        .where(jobs.c.key_id == caller.id, jobs.c.created_at > moment - WINDOW)
        .order_by(jobs.c.created_at.desc())
        .offset(caller.rate_limit - 1)
        .limit(1)
    )
    if blocking:
        wait = math.ceil((blocking + WINDOW - moment).total_seconds())
        message = f"This key may start {caller.rate_limit} jobs a minute. Try again in {wait} s."
        raise Throttled("rate_limited", message, wait)
