"""Accept a job: refuse what no worker could run, then give the rest a fair place in the queue."""

import asyncio
import secrets
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import structlog
from sqlalchemy import Connection, select

from dyme import demo
from dyme.concepts.resolution import Resolution
from dyme.erasure.filtering import safe_prompt
from dyme.erasure.selection import erasure_for
from dyme.errors import ConceptBlocked
from dyme.models.style_folder import style_file
from dyme.pictures import BadPicture
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import DymeError
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_service.auth.actor import Actor
from dyme_service.db.database import now
from dyme_service.db.tables import jobs
from dyme_service.errors import Conflict, Forbidden, Invalid
from dyme_service.jobs.inputs import Files, InputStore, settled
from dyme_service.jobs.job import GENERATE, Job
from dyme_service.jobs.latest_policy import under_latest_policy
from dyme_service.jobs.params import GenerationParams, at_size
from dyme_service.jobs.queue import JobQueue, job_from
from dyme_service.jobs.rate_limit import charge
from dyme_service.jobs.records import to_record
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.jobs.wakeups import Wakeups
from dyme_service.jobs.work import work_of
from dyme_service.policy.outcomes import count_refusal
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.releases.demand import Demand
from dyme_service.settings import Settings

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
        files, sent = files or {}, None
        job = await asyncio.to_thread(self._repeat_or_check, params, caller, idempotency_key)
        if job is None:
            if params.edit:
                with suppress(BadPicture):  # A bad file is charged too, and refused after that.
                    sent = (await self.inputs.sizes(params.edit, files))[0]
            work = await asyncio.to_thread(self._charge, params, sent, caller)
            if params.edit:
                params = replace(params, edit=await self.inputs.validated(params.edit, files))
            job = await asyncio.to_thread(
                self._accept, params, work, caller, idempotency_key, files
            )
        if job.status == "queued":
            await self.wakeups.issue(GENERATE)
        return job

    def resolve(self, params: GenerationParams, caller: Actor) -> dict[str, Any]:
        """The concepts that a request invokes for its caller's tenant, and its safe prompt."""
        params.check(self.settings)

        def record(policy: Policy) -> dict[str, Any]:
            resolve = partial(policy.resolve, tenant=caller.tenant)
            subset = policy.resolve(params.prompt, caller.tenant, params.erase)
            return subset.record() | {"safe_prompt": safe_prompt(subset, resolve)}

        return under_latest_policy(self.policies, record)

    def sized(
        self, params: GenerationParams, width: int, height: int
    ) -> tuple[GenerationParams, list[str]]:
        """The parameters at the nearest size that can be made, with a warning if it is another."""
        if not (workers := self.registry.expected()):
            return params, ["size was ignored, since no worker has said yet what its model makes."]
        return at_size(params, width, height, workers[0].facts, self.settings)

    def _repeat_or_check(
        self, params: GenerationParams, caller: Actor, idempotency_key: str | None
    ) -> Job | None:
        """Find a repeated request's first job, or refuse what can be before reading a picture."""
        if idempotency_key:
            with self.queue.database.read() as tx:
                if first := _repeated(tx, params, caller, idempotency_key):
                    return first
        self._check(params, caller)
        self.queue.check_room(GENERATE, caller.tenant, self.settings.max_queued)
        return None

    def _charge(self, params: GenerationParams, sent: tuple[int, int] | None, caller: Actor) -> int:
        """Charge a job's work to its key, and return it. With no model known, it is the images."""
        workers = self.registry.expected()
        work = work_of(params, sent, workers[0].facts, self.settings) if workers else params.n
        charge(self.queue.database, caller, "images", work)
        return work

    def _accept(
        self,
        params: GenerationParams,
        work: int,
        caller: Actor,
        idempotency_key: str | None,
        files: Files,
    ) -> Job:
        job_id, room = uuid.uuid4().hex, self.settings.max_queued
        with ExitStack() as unless_queued:
            unless_queued.callback(self.inputs.discard, job_id, files)
            self.inputs.put(job_id, files)  # First, since a worker may claim the job at once.
            job = enqueue(self.queue, params, caller, idempotency_key, room, job_id, work)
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
        if self.settings.loras:  # A fleet's API may have no folder. Its workers then refuse.
            for lora in params.loras:
                style_file(self.settings.loras, lora.name, caller.tenant)
        policy = self.policies.current()
        subset = policy.resolve(params.prompt, caller.tenant, params.erase)
        try:
            with self.demand.noting_refusal(subset):
                if workers := self.registry.expected():
                    first_able(workers, params, subset, policy, self.settings)
                elif subset.members:
                    self._check_any_release(subset, policy)
        except ConceptBlocked as refusal:
            count_refusal(self.queue.database, policy, caller.tenant, params.user, refusal, subset)
            raise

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
            worker.require_able(subset, policy, params.composition)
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
    work: int | None = None,
) -> Job:
    """Write a job's row, within the queue's limit. Its `work` is by default its images."""
    with queue.adding() as tx:
        if idempotency_key and (first := _repeated(tx, params, caller, idempotency_key)):
            return first
        seed = secrets.randbits(31) if params.seed is None else params.seed
        job = Job(
            kind=GENERATE,
            id=job_id or uuid.uuid4().hex,
            tenant=caller.tenant,
            key_id=caller.id,
            request_id=structlog.contextvars.get_contextvars().get("request_id", ""),
            link_secret=secrets.token_hex(32),
            params=replace(params, seed=seed),
            created_at=now(tx),
        )
        key = digest_of(idempotency_key.encode()) if idempotency_key else None
        columns = {"idempotency_key": key, "body_digest": _digest(params)}
        queue.add(tx, job, work or params.n, max_queued, **columns)
        return job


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
    # The pictures may not be decoded yet, so allow for a file with and without transparency.
    edits = {params.edit and settled(params.edit, transparent) for transparent in (True, False)}
    if row and row.body_digest not in {_digest(replace(params, edit=edit)) for edit in edits}:
        problem = "Idempotency-Key was first used with another body. Give this request its own."
        raise Invalid("Idempotency-Key", problem)
    return job_from(row) if row else None
