"""Accept a job: refuse what no worker could run, then give the rest a fair place in the queue."""

import asyncio
import math
import secrets
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import structlog
from sqlalchemy import Connection, Table, select

from dyme import demo
from dyme.concepts.resolution import Resolution
from dyme.erasure.selection import erasure_for
from dyme.errors import ConceptBlocked
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import DymeError
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_service.auth.actor import Actor
from dyme_service.db.database import now
from dyme_service.db.tables import jobs
from dyme_service.errors import Conflict, Forbidden, Invalid
from dyme_service.jobs.inputs import Files, InputStore
from dyme_service.jobs.job import GENERATE, Job
from dyme_service.jobs.params import GenerationParams, nearest_size
from dyme_service.jobs.problem import Throttled
from dyme_service.jobs.queue import JobQueue, job_from
from dyme_service.jobs.records import to_record
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.jobs.wakeups import Wakeups
from dyme_service.policy.outcomes import counting_refusal
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.releases.demand import Demand
from dyme_service.settings import Settings

RATE_WINDOW = timedelta(minutes=1)
log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class JobIntake:
    """Validates the generations that the routes and the console submit, and queues them."""

    settings: Settings
    queue: JobQueue
    store: Store
    policies: Policies
    demand: Demand
    wakeups: Wakeups
    inputs: InputStore
    registry: WorkerRegistry

    async def submit(
        self,
        params: GenerationParams,
        caller: Actor,
        idempotency_key: str | None = None,
        files: Files | None = None,
    ) -> Job:
        """Queue a job, and wake a worker. It will then end exactly once, whichever process dies.

        A repeated key returns its first job with no pictures: only `Clearance` adds those.
        """
        job = await asyncio.to_thread(self._accept, params, caller, idempotency_key, files or {})
        if job.status == "queued":
            await self.wakeups.issue(GENERATE)
        return job

    def resolve(self, params: GenerationParams, caller: Actor) -> Resolution:
        """The concepts that a request invokes for its caller's tenant."""
        params.check(self.settings)
        return self.policies.current().resolve(params.prompt, caller.tenant, params.erase)

    def sized(
        self, params: GenerationParams, width: int, height: int
    ) -> tuple[GenerationParams, list[str]]:
        """The parameters at the nearest size that can be made, with a warning if it is another."""
        if not (workers := self.registry.expected()):
            return params, ["size was ignored, since no worker has said yet what its model makes."]
        made = nearest_size(width, height, workers[0].facts, self.settings)
        warning = f"size {width}x{height} was changed to the nearest, {made[0]}x{made[1]}."
        return replace(params, width=made[0], height=made[1]), [warning] * (made != (width, height))

    def _accept(
        self, params: GenerationParams, caller: Actor, idempotency_key: str | None, files: Files
    ) -> Job:
        if idempotency_key:
            with self.queue.database.read() as tx:
                if first := _repeated(tx, params, caller, idempotency_key):
                    return first
        self._check(params, caller)
        if params.edit:
            self.inputs.read(params.edit, files)
        job_id, room = uuid.uuid4().hex, self.settings.max_queued
        with ExitStack() as unless_queued:
            unless_queued.callback(self.inputs.discard, job_id, files)
            self.inputs.put(job_id, files)  # First, since a worker may claim the job at once.
            job = enqueue(self.queue, params, caller, idempotency_key, room, job_id)
            if job.id == job_id:
                unless_queued.pop_all()
        prompt = {"prompt": params.prompt} if self.settings.log_prompts else {}
        log.info("job queued", job_id=job.id, tenant=job.tenant, **prompt)
        return job

    def _check(self, params: GenerationParams, caller: Actor) -> None:
        """Raise unless some worker could run the job under the policy in force."""
        if self.settings.checks_only:
            raise Conflict("This server has --model none, and draws nothing. Use POST /check.")
        if params.composition is not None and caller.role != "admin":
            refusal = Forbidden("Only an admin key may choose the composition. Leave it out.")
            refusal.param = "composition"
            raise refusal
        params.check(self.settings)
        policy = self.policies.current()
        subset = policy.resolve(params.prompt, caller.tenant, params.erase)
        counting = counting_refusal(self.queue.database, policy, caller.tenant, subset)
        with counting, self.demand.noting_refusal(subset):
            if workers := self.registry.expected():
                first_able(workers, params, subset, policy, self.settings)
            elif subset.members:
                self._check_any_release(subset, policy)

    def _check_any_release(self, subset: Resolution, policy: Policy) -> None:
        """Raise unless some release covers the subset: the first worker may adopt any offer."""
        offers = [*self.store.offers(), *Store(demo.STORE).offers()]
        for release in [*policy.releases.values(), *offers]:
            with suppress(ConceptBlocked):
                erasure_for(subset, release, any_composition=True)
                return
        erasure_for(subset, Release(fingerprint=""))


def first_able(
    workers: list[WorkerCapabilities],
    params: GenerationParams,
    subset: Resolution,
    policy: Policy,
    limits: Settings,
) -> WorkerCapabilities:
    """The first worker that can run a job. If none can, the first one's refusal is raised."""
    refusals = []
    for worker in workers:
        try:
            params.check_fit(worker.facts, limits)
            worker.erasure(subset, policy, params.composition)
        except DymeError as refusal:
            refusals.append(refusal)
        else:
            return worker
    raise refusals[0]


def enqueue(
    queue: JobQueue,
    params: GenerationParams,
    caller: Actor,
    idempotency_key: str | None,
    max_queued: int,
    job_id: str | None = None,
) -> Job:
    """Write a job's row, within its key's rate limit and the queue's limit."""
    with queue.adding() as tx:
        if idempotency_key and (first := _repeated(tx, params, caller, idempotency_key)):
            return first
        moment = now(tx)
        check_rate(tx, jobs, caller, moment)
        seed = secrets.randbits(31) if params.seed is None else params.seed
        job = Job(
            kind=GENERATE,
            id=job_id or uuid.uuid4().hex,
            tenant=caller.tenant,
            key_id=caller.id,
            request_id=structlog.contextvars.get_contextvars().get("request_id", ""),
            link_secret=secrets.token_hex(32),
            params=replace(params, seed=seed),
            created_at=moment,
        )
        key = digest_of(idempotency_key.encode()) if idempotency_key else None
        queue.add(tx, job, params.n, max_queued, idempotency_key=key, body_digest=_digest(params))
        return job


def check_rate(tx: Connection, started: Table, caller: Actor, moment: datetime) -> None:
    """Raise Throttled if the caller's key has used up its rate limit of rows in `started`."""
    if not caller.rate_limit:
        return
    blocking = tx.scalar(
        select(started.c.created_at)
        .where(started.c.key_id == caller.id, started.c.created_at > moment - RATE_WINDOW)
        .order_by(started.c.created_at.desc())
        .offset(caller.rate_limit - 1)
        .limit(1)
    )
    if blocking:
        wait = math.ceil((blocking + RATE_WINDOW - moment).total_seconds())
        limit = f"This key may start {caller.rate_limit} {started.name} a minute."
        raise Throttled("rate_limited", f"{limit} Try again in {wait} s.", wait)


def _digest(params: GenerationParams) -> str:
    """Hash a request's non-default fields, so that adding a field to dyme changes no digest."""
    fields, defaults = (to_record(each)["value"] for each in (params, GenerationParams("")))
    given = {name: value for name, value in fields.items() if value != defaults[name]}
    return digest_of(canonical_json(given).encode())


def _repeated(
    tx: Connection, params: GenerationParams, caller: Actor, idempotency_key: str
) -> Job | None:
    same_key = jobs.c.idempotency_key == digest_of(idempotency_key.encode())
    row = tx.execute(select(jobs).where(jobs.c.tenant == caller.tenant, same_key)).first()
    if row and row.body_digest != _digest(params):
        problem = "Idempotency-Key was first used with another body. Give this request its own."
        raise Invalid("Idempotency-Key", problem)
    return job_from(row) if row else None
