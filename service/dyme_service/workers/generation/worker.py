"""The generating worker: it claims jobs while it has room, keeps their leases, and drains."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from dyme.errors import EDIT_INVOKES, BadRequest, ConceptBlocked, ConceptRefused
from dyme_adapters.errors import DymeError, StoreError
from dyme_service.background import alongside, every, together
from dyme_service.db.database import DatabaseUnavailable
from dyme_service.jobs.coverage import subset_of
from dyme_service.jobs.events import JobEvents
from dyme_service.jobs.intake import first_able
from dyme_service.jobs.job import Job, Progress
from dyme_service.jobs.leases import JobLeases
from dyme_service.jobs.problem import PastLimit, Problem
from dyme_service.jobs.wakeups import WakeupQueue
from dyme_service.metrics import Metrics
from dyme_service.policy.policies import Policies
from dyme_service.settings import Settings
from dyme_service.workers.generation.completion import JobCompletion, PolicyChanged
from dyme_service.workers.generation.context import InferenceContext
from dyme_service.workers.generation.image_task import ImageTask
from dyme_service.workers.registry import WorkerRegistry

log = structlog.get_logger(__name__)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One claim of a job, with a task for each of its images."""

    job: Job
    tasks: list[ImageTask]
    steps: int

    @property
    def progress(self) -> Progress:
        done = sum(task.share_done for task in self.tasks)
        return Progress(round(self.steps * done), self.steps * len(self.tasks))


class GenerationWorker:
    """Claims a job at each wakeup, runs its image tasks, and ends it."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        inference: InferenceContext,
        new_task: Callable[[Job, int], ImageTask],
        policies: Policies,
        leases: JobLeases,
        registry: WorkerRegistry,
        wakeups: WakeupQueue,
        events: JobEvents,
        metrics: Metrics,
        delay: Callable[[], str | None],
    ) -> None:
        self._delay = delay
        self._name, self._settings, self._new_task = name, settings, new_task
        self._capabilities, self._scheduler = inference.capabilities, inference.engine.scheduler
        self._policies, self._leases, self._registry = policies, leases, registry
        self._wakeups, self._events, self._metrics = wakeups, events, metrics
        self._completion = JobCompletion(policies, leases, inference.capabilities)
        self._held: dict[Attempt, asyncio.Task[str]] = {}
        self._published: dict[str, Progress] = {}
        self._claiming = asyncio.Lock()
        self._draining = False
        # At two rows a job, enough to fill the batch while a few more are being decoded.
        self._room = settings.concurrency or 1 + max(1, self._scheduler.max_rows * 5 // 8)
        metrics.held.set_function(lambda: len(self._held))
        self._consumer = wakeups.consumer(self._serve, self._room, settings.lease_seconds)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        await asyncio.to_thread(self._leases.take_back_from, self._name)
        await self._heartbeat()
        beat = min(1, self._settings.lease_seconds / 5)
        async with (
            alongside(every(beat, self._heartbeat), every(0.1, self._publish_progress)),
            self._consumer,
            alongside(self._consumer.run_forever()),  # Once cancelled, it waits for its jobs.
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
        """Whether a job can be taken now. It tells docket, so that wakeups go to others if not."""
        alone = any(attempt.job.deliveries for attempt in self._held)
        taking = not (alone or self._draining or self._scheduler.broken)
        self._consumer.concurrency = self._room if taking else 1
        return taking

    async def _serve(self) -> None:
        """Claim and run one job. If the database is away, maintenance issues another wakeup."""
        with suppress(DatabaseUnavailable):
            async with self._claiming:
                taking = self._takes_jobs()
                attempt = await self._claim() if taking else None
            if attempt:
                await self._supervise(attempt)
            elif not taking:
                await self._wakeups.issue()
                await asyncio.sleep(0.25)  # Long enough for another worker to get it.

    async def _claim(self) -> Attempt | None:
        fingerprint = self._capabilities.facts.fingerprint
        if not (job := await asyncio.to_thread(self._leases.claim, self._name, fingerprint)):
            return None
        tasks = [self._new_task(job, index) for index in range(job.params.n)]
        attempt = Attempt(job, tasks, job.params.steps or self._capabilities.facts.steps)
        others = list(self._held.values())
        with structlog.contextvars.bound_contextvars(job_id=job.id, request_id=job.request_id):
            self._held[attempt] = asyncio.create_task(self._outcome(attempt, others))
        self._takes_jobs()
        return attempt

    async def _supervise(self, attempt: Attempt) -> None:
        job, task, started = attempt.job, self._held[attempt], time.monotonic()
        if job.attempt == 1:
            waited = (datetime.now(UTC) - job.created_at).total_seconds()
            self._metrics.queue_wait.observe(max(0, waited))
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
        await self._events.publish({job.id: None})
        seconds = round(time.monotonic() - started, 3)
        self._metrics.jobs.labels(outcome).observe(seconds)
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
            return "succeeded" if await self._run(attempt) else "abandoned"
        except DymeError as refusal:
            return await asyncio.to_thread(self._refuse, job, refusal)
        except Exception:
            log.exception("job crashed")
            self._metrics.lost.inc(await asyncio.to_thread(self._leases.lose, job))
            return "lost"

    async def _run(self, attempt: Attempt) -> bool:
        """Draw a job's images and commit them. False if it was cancelled or taken back meanwhile.

        It waits for the database for as long as it takes, and for the store for a while.
        """
        deadline = None
        while True:
            try:
                policy = await asyncio.to_thread(self._policies.current)
                images = await together(task.settle(policy) for task in attempt.tasks)
                return await asyncio.to_thread(self._completion.commit, attempt.job, images, policy)
            except PolicyChanged:
                continue
            except (DatabaseUnavailable, StoreError) as outage:
                if isinstance(outage, StoreError):
                    deadline = deadline or time.monotonic() + self._settings.outage_seconds
                    if time.monotonic() >= deadline:
                        raise
                await asyncio.sleep(0.5)

    def _refuse(self, job: Job, refusal: DymeError) -> str:
        """Fail the job, unless the fleet has workers of another model that can run it."""
        own = self._capabilities.facts.fingerprint
        others = [each for each in self._registry.live() if each.facts.fingerprint != own]
        # `first_able` makes no plan, so two workers would pass a blocked edit back and forth.
        in_edit = isinstance(refusal, ConceptBlocked) and refusal.evidence == EDIT_INVOKES
        final = in_edit or isinstance(refusal, ConceptRefused)
        if others and not final and isinstance(refusal, BadRequest | PastLimit | ConceptBlocked):
            with suppress(DymeError):
                policy = self._policies.current()
                subset = subset_of(job.params, job.tenant, policy)
                able = first_able(others, job.params, subset, policy, self._settings)
                self._leases.hand_back(job, able.facts.fingerprint)
                return "passed_on"
        problem = Problem.of(refusal)
        self._leases.fail(job, problem)
        return problem.code

    async def _heartbeat(self) -> None:
        self._takes_jobs()
        unready = self._draining or self._scheduler.broken or self._delay()
        seconds = 0 if unready else self._settings.lease_seconds
        await asyncio.to_thread(self._registry.report, self._name, self._capabilities, seconds)
        if held := dict(self._held):
            kept = await asyncio.to_thread(self._leases.renew, [attempt.job for attempt in held])
            for attempt, task in held.items():
                if (attempt.job.id, attempt.job.attempt) not in kept:
                    task.cancel()

    async def _publish_progress(self) -> None:
        told, self._published = self._published, {each.job.id: each.progress for each in self._held}
        if moved := {id: now for id, now in self._published.items() if now != told.get(id)}:
            await self._events.publish(moved)

    def _abandon(self) -> None:
        for task in self._held.values():
            task.cancel()
