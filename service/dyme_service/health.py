"""What the probes and the metrics say about a process and its fleet."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from prometheus_client import generate_latest
from redis import RedisError

from dyme_service.jobs.images import ImageStore
from dyme_service.jobs.problem import Unavailable
from dyme_service.jobs.repository import JobRepository
from dyme_service.jobs.wakeups import WakeupQueue
from dyme_service.metrics import Metrics
from dyme_service.policy.policies import Policies
from dyme_service.releases.concepts import Concepts
from dyme_service.workers.registry import WorkerRegistry

Reason = Callable[[], str | None]


@dataclass(frozen=True)
class Health:
    policies: Policies
    concepts: Concepts
    registry: WorkerRegistry
    jobs: JobRepository
    wakeups: WakeupQueue
    images: ImageStore
    metrics: Metrics
    broken: Reason = lambda: None
    """Why this process should be restarted. An outage elsewhere is no reason."""
    idle: Reason | None = None
    """Why this worker is not taking work. An API has none, and asks about the fleet's."""

    def check_alive(self) -> None:
        if reason := self.broken():
            raise Unavailable(reason)

    async def check_ready(self) -> None:
        self.check_alive()
        if self.idle and (reason := self.idle()):
            raise Unavailable(reason)
        await asyncio.to_thread(self.policies.current)
        if not self.idle and not await asyncio.to_thread(self.registry.live):
            raise Unavailable("No worker is taking jobs. Start one with `dyme worker`.")
        try:
            await self.wakeups.outstanding()
        except (RedisError, TimeoutError) as error:
            raise Unavailable(f"Redis cannot be reached: {error!r}") from error
        await asyncio.to_thread(self.images.check_reachable)

    def scrape(self) -> bytes:
        metrics, backlog = self.metrics, self.jobs.backlog()
        metrics.queue_depth.set(backlog.queued)
        metrics.queue_age.set(backlog.oldest_seconds)
        metrics.running.set(backlog.running)
        metrics.workers.set(len(self.registry.live()))
        metrics.policy_version.set(self.policies.current().version)
        for state, count in self.concepts.counts().items():
            metrics.concepts.labels(state).set(count)
        return generate_latest(metrics.registry)
