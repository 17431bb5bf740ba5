"""The generating worker: it claims jobs while it has room, keeps their leases, and drains."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import structlog

from dyme.errors import BadRequest, ConceptBlocked
from dyme_adapters.errors import DymeError
from dyme_service.background import alongside, every
from dyme_service.db.database import DatabaseUnavailable
from dyme_service.jobs.coverage import subset_of
from dyme_service.jobs.job import Job, Progress
from dyme_service.jobs.problem import PastLimit, Problem
from dyme_service.wiring import Services
from dyme_service.workers.generation.completion import Attempt
from dyme_service.workers.generation.context import InferenceContext

log = structlog.get_logger(__name__)


class GenerationWorker:
    def __init__(self, services: Services, inference: InferenceContext, name: str) -> None:
        self._services, self._inference, self._name = services, inference, name
        self._settings, self._leases = services.settings, services.leases
        self._held: dict[Attempt, asyncio.Task[str]] = {}
        self._told: dict[str, Progress] = {}
        self._claiming = asyncio.Lock()
        self._draining = False
        # At two rows a job, enough to fill the batch while a few more are being decoded.
        self._room = self._settings.concurrency or 1 + max(
            1, inference.steps.engine.max_rows * 5 // 8
        )
        services.metrics.held.set_function(lambda: len(self._held))
        lease = self._settings.lease_seconds
        self._taker = services.jobs.wakeups.taker(self._serve, self._room, lease)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        await asyncio.to_thread(self._leases.take_back_from, self._name)
        await self._heartbeat()
        beat = min(1, self._settings.lease_seconds / 5)
        async with (
            alongside(every(beat, self._heartbeat), every(0.1, self._tell_progress)),
            self._taker,
            alongside(self._taker.run_forever()),  # Once cancelled, it waits for its jobs.
        ):
            try:
                yield
            finally:
                log.info("draining", jobs=len(self._held))
                self._draining = True
                asyncio.get_running_loop().call_later(self._settings.drain_seconds, self._abandon)
        with suppress(DatabaseUnavailable):
            await self._heartbeat()

    def _takes_jobs(self) -> bool:
        """Also tells docket, so that tickets go to the workers that can use them."""
        alone = any(attempt.job.deliveries for attempt in self._held)
        taking = not (alone or self._draining or self._inference.steps.broken)
        self._taker.concurrency = self._room if taking else 1
        return taking

    async def _serve(self) -> None:
        """Called for each ticket. If the database is away, the upkeep will issue another."""
        with suppress(DatabaseUnavailable):
            async with self._claiming:
                taking = self._takes_jobs()
                attempt = await self._claim() if taking else None
            if attempt:
                await self._see_through(attempt)
            elif not taking:
                await self._services.jobs.wakeups.issue()
                await asyncio.sleep(0.25)  # Long enough for another worker to get it.

    async def _claim(self) -> Attempt | None:
        fingerprint = self._inference.capabilities.facts.fingerprint
        if not (job := await asyncio.to_thread(self._leases.claim, self._name, fingerprint)):
            return None
        attempt, others = Attempt(self._services, self._inference, job), list(self._held.values())
        with structlog.contextvars.bound_contextvars(job_id=job.id, request_id=job.request_id):
            self._held[attempt] = asyncio.create_task(self._outcome(attempt, others))
        self._takes_jobs()
        return attempt

    async def _see_through(self, attempt: Attempt) -> None:
        job, task, started = attempt.job, self._held[attempt], time.monotonic()
        if job.attempt == 1:
            waited = (datetime.now(UTC) - job.created_at).total_seconds()
            self._services.metrics.queue_wait.observe(max(0, waited))
        try:
            await asyncio.wait([task])
            if task.cancelled():
                await asyncio.to_thread(self._leases.hand_back, job)
            outcome = "abandoned" if task.cancelled() else task.result()
        except DatabaseUnavailable:
            outcome = "lost"  # Its lease runs out, and it is queued again.
        finally:
            del self._held[attempt]
            self._takes_jobs()
        await self._services.jobs.events.tell({job.id: None})
        seconds = round(time.monotonic() - started, 3)
        self._services.metrics.jobs.labels(outcome).observe(seconds)
        log.info(
            "job ended", job_id=job.id, request_id=job.request_id, outcome=outcome, seconds=seconds
        )

    async def _outcome(self, attempt: Attempt, others: list[asyncio.Task[str]]) -> str:
        job = attempt.job
        if job.deliveries:  # It may be what killed its last worker, so it runs alone.
            if others:
                await asyncio.wait(others)
            await asyncio.to_thread(self._leases.deliver, job)
        try:
            return "succeeded" if await attempt.run() else "abandoned"
        except DymeError as refusal:
            return await asyncio.to_thread(self._refuse, job, refusal)
        except Exception:
            log.exception("job crashed")
            self._services.metrics.lost.inc(await asyncio.to_thread(self._leases.lose, job))
            return "lost"

    def _refuse(self, job: Job, refusal: DymeError) -> str:
        """Fail the job, unless the fleet has workers of another model that can run it."""
        own = self._inference.capabilities.facts.fingerprint
        others = [each for each in self._services.registry.live() if each.facts.fingerprint != own]
        if others and isinstance(refusal, BadRequest | PastLimit | ConceptBlocked):
            with suppress(DymeError):
                policy = self._services.desk.policies.current()
                subset = subset_of(job.params, job.tenant, policy)
                able = self._services.jobs.admission.first_able(others, job.params, subset, policy)
                self._leases.hand_back(job, able.facts.fingerprint)
                return "passed_on"
        problem = Problem.of(refusal)
        self._leases.fail(job, problem)
        return problem.code

    async def _heartbeat(self) -> None:
        self._takes_jobs()
        seconds = (
            0 if self._draining or self._inference.steps.broken else self._settings.lease_seconds
        )
        registry = self._services.registry
        await asyncio.to_thread(registry.report, self._name, self._inference.capabilities, seconds)
        if held := dict(self._held):
            kept = await asyncio.to_thread(self._leases.renew, [attempt.job for attempt in held])
            for attempt, task in held.items():
                if (attempt.job.id, attempt.job.attempt) not in kept:
                    task.cancel()

    async def _tell_progress(self) -> None:
        told, self._told = self._told, {each.job.id: each.progress for each in self._held}
        if moved := {id: now for id, now in self._told.items() if now != told.get(id)}:
            await self._services.jobs.events.tell(moved)

    def _abandon(self) -> None:
        for task in self._held.values():
            task.cancel()
