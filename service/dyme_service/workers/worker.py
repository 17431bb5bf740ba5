"""The worker for any kind of job: it claims jobs while it has slots, renews leases, and drains."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import ClassVar

import structlog
from redis import RedisError

from dyme_adapters.errors import DymeError
from dyme_service.background import alongside, every
from dyme_service.db.database import DatabaseUnavailable
from dyme_service.jobs.events import JobEvents
from dyme_service.jobs.job import AnyJob, Kind
from dyme_service.jobs.problem import Problem
from dyme_service.jobs.queue import JobQueue
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.jobs.wakeups import Wakeups
from dyme_service.metrics import Metrics
from dyme_service.policy.policies import Policies
from dyme_service.settings import Settings

log = structlog.get_logger(__name__)


@dataclass
class Worker(ABC):
    """Runs the jobs of one kind. A process has one worker for each kind, each with its own slots.

    A redelivered job may be what killed its last worker. It runs with no other job of its kind,
    and with no other redelivered job, so that it fails without taking others with it.
    """

    kind: ClassVar[Kind]
    name: str
    redelivery: asyncio.Lock
    """The lock that a redelivered job holds while it runs. A process's workers share it."""
    slots: int
    """The most jobs to hold at once."""
    offer: str | None
    """What this worker has that some jobs need: a model's fingerprint, or a judge."""
    settings: Settings
    policies: Policies
    queue: JobQueue
    registry: WorkerRegistry
    wakeups: Wakeups
    events: JobEvents
    metrics: Metrics

    def __post_init__(self) -> None:
        self.held: dict[asyncio.Task[str], AnyJob] = {}
        self._polled: set[asyncio.Task[None]] = set()
        self._claiming, self._draining = asyncio.Lock(), False
        self._consumer = self.wakeups.consumer(self.kind, self._serve, self.slots, self.queue.term)

    @abstractmethod
    def report(self) -> object:
        """The record that tells other processes what this worker can do."""

    @abstractmethod
    async def run(self, job: AnyJob) -> str:
        """End a job, and name the outcome. A DymeError fails it; any other counts as a crash."""

    @abstractmethod
    def record(self, outcome: str, seconds: float) -> None:
        """Put an attempt that has ended in the metrics."""

    def broken(self) -> bool:
        """Whether every job would fail, so that none should be claimed."""
        return False

    def delayed(self) -> bool:
        """Whether claimed jobs are kept waiting, so that the worker should not count as live."""
        return False

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Take jobs while the block lasts. Then finish them, or hand back those that run late."""
        await asyncio.to_thread(self.queue.take_back_from, self.kind, self.name)
        await self._heartbeat()
        async with (
            alongside(every(min(1, self.queue.term.total_seconds() / 5), self._heartbeat)),
            alongside(every(1, self._poll)),
            self._consumer,
            alongside(self._consumer.run_forever()),  # Once cancelled, it waits for its jobs.
        ):
            try:
                yield
            finally:
                log.info("draining", kind=self.kind.name, jobs=len(self.held))
                self._draining = True
                asyncio.get_running_loop().call_later(self.settings.drain_seconds, self._abandon)
                await asyncio.gather(*self._polled, return_exceptions=True)
        with suppress(DatabaseUnavailable):
            await self._heartbeat()

    def _takes_jobs(self) -> bool:
        """Whether a job can be claimed now. If not, docket is told to leave wakeups to others."""
        alone = any(job.deliveries for job in self.held.values())
        taking = not (alone or self._draining or self.broken())
        self._consumer.concurrency = self.slots if taking else 1
        return taking

    async def _poll(self) -> None:
        """While Redis is away and brings no wakeups, serve the jobs that the database shows."""
        try:
            await self.wakeups.outstanding(self.kind)
        except (RedisError, TimeoutError):
            backlog = await asyncio.to_thread(self.queue.backlog, self.kind)
            free = self.slots - len(self.held) if self._takes_jobs() else 0
            for _ in range(min(free, backlog.queued)):
                self._polled.add(serving := asyncio.create_task(self._serve()))
                serving.add_done_callback(self._polled.remove)

    async def _serve(self) -> None:
        """Claim and run one job. If the database is away, maintenance issues another wakeup."""
        with suppress(DatabaseUnavailable):
            async with self._claiming:
                taking = self._takes_jobs() and len(self.held) < self.slots
                task = await self._claim() if taking else None
            if task:
                await self._supervise(task)
            elif not taking:
                await self.wakeups.issue(self.kind)
                await asyncio.sleep(0.25)  # Long enough for another worker to get it.

    async def _claim(self) -> asyncio.Task[str] | None:
        job = await asyncio.to_thread(self.queue.claim, self.kind, self.name, self.offer)
        if job is None:
            return None
        with structlog.contextvars.bound_contextvars(job_id=job.id, request_id=job.request_id):
            task = asyncio.create_task(self._attempt(job, list(self.held)))
        self.held[task] = job
        self._takes_jobs()
        return task

    async def _supervise(self, task: asyncio.Task[str]) -> None:
        job, started = self.held[task], time.monotonic()
        try:
            await asyncio.wait([task])
            if task.cancelled():
                await asyncio.to_thread(self.queue.hand_back, job)
            outcome = "abandoned" if task.cancelled() else task.result()
        except DatabaseUnavailable:
            outcome = "lost"  # Its lease runs out, and it is queued again.
        finally:
            del self.held[task]
            self._takes_jobs()
        seconds = round(time.monotonic() - started, 3)
        self.record(outcome, seconds)
        await self.events.publish({job.id: None})
        ids = {"job_id": job.id, "request_id": job.request_id}
        log.info("job ended", kind=self.kind.name, **ids, outcome=outcome, seconds=seconds)

    async def _attempt(self, job: AnyJob, others: list[asyncio.Task[str]]) -> str:
        async with AsyncExitStack() as alone:
            if job.deliveries:
                if others:
                    await asyncio.wait(others)
                await alone.enter_async_context(self.redelivery)
                await asyncio.to_thread(self.queue.count_delivery, job)
            try:
                return await self.run(job)
            except DatabaseUnavailable:
                raise
            except DymeError as refusal:
                await asyncio.to_thread(self.queue.fail, job, problem := Problem.of(refusal))
                return problem.code
            except Exception:
                log.exception("job crashed")
                # Counted in the thread: the heartbeat cancels this task once the job is taken back.
                await asyncio.to_thread(lambda: self.metrics.lost.inc(self.queue.take_back(job)))
                return "lost"

    async def _heartbeat(self) -> None:
        """Report to the registry, renew the leases, and stop the jobs that are no longer held."""
        self._takes_jobs()
        unready = self._draining or self.broken() or self.delayed()
        seconds = 0 if unready else self.queue.term.total_seconds()
        await asyncio.to_thread(self.registry.report, self.kind, self.name, self.report(), seconds)
        if held := dict(self.held):
            kept = await asyncio.to_thread(self.queue.renew, list(held.values()))
            for task, job in held.items():
                if (job.id, job.attempt) not in kept:
                    task.cancel()

    def _abandon(self) -> None:
        for task in self.held:
            task.cancel()
