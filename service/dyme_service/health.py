"""What the probes and the metrics say about a process and its fleet."""

import asyncio
import time
from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import cached_property

import structlog
from prometheus_client import generate_latest
from redis import RedisError

from dyme_service.errors import PolicyBehind
from dyme_service.jobs.images import ImageStore
from dyme_service.jobs.problem import Unavailable
from dyme_service.jobs.readiness import Readiness
from dyme_service.jobs.repository import JobRepository
from dyme_service.jobs.wakeups import WakeupQueue
from dyme_service.metrics import Metrics
from dyme_service.policy.policies import Policies
from dyme_service.releases.concepts import Concepts

START_SECONDS = 30
"""How long a request for an image waits for this process's worker to start."""
Reason = Callable[[], str | None]
log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Health:
    """Answers a process's probes, and collects its metrics."""

    policies: Policies
    concepts: Concepts
    live_workers: Callable[[], Sized]
    """Those that draw or, in a deployment that only checks, those that look."""
    jobs: JobRepository
    wakeups: WakeupQueue
    images: ImageStore
    metrics: Metrics
    unused_pictures: Callable[[], list[str]]
    """A warning, if the workers would not look for reference pictures."""
    broken: Reason = lambda: None
    """Says why this process should be restarted. An outage elsewhere is no reason."""
    idle: Reason | None = None
    """Why this process's own worker is not taking work. A fleet's API asks about the fleet's."""
    delay: Reason = lambda: None
    """Why that worker keeps waiting the jobs that it takes."""

    def check_alive(self) -> None:
        if reason := self.broken():
            raise Unavailable(reason)

    async def wait_for_start(self) -> None:
        """Wait out a short start. In a long one, raise with what it is waiting for."""
        deadline = time.monotonic() + START_SECONDS
        while self.idle and (reason := self.idle()):
            self.check_alive()
            if time.monotonic() >= deadline:
                raise Unavailable(f"{reason} Try again once /readyz answers 200.")
            await asyncio.sleep(0.1)

    async def check_ready(self) -> None:
        self.check_alive()
        if self.idle and (reason := self.idle() or self.delay()):
            raise Unavailable(reason)
        await self._readiness.check()
        if not self.idle and not await asyncio.to_thread(self.live_workers):
            raise Unavailable(
                "No worker is taking jobs. Start one with `dyme worker`, or see the log or the "
                "/readyz of one that is starting, or preparing for a long list."
            )
        try:
            await self.wakeups.outstanding()
        except (RedisError, TimeoutError) as error:
            log.error("fault", error=repr(error))
            raise Unavailable("Redis cannot be reached. The log has the cause.") from error

    @cached_property
    def _readiness(self) -> Readiness:
        return Readiness(self.policies, self.images)

    def descriptions_warning(self) -> str | None:
        """Why this process matches no descriptions. Names still match, so it stays ready."""
        try:
            return self.policies.current().scope.descriptions_warning()
        except PolicyBehind:  # The console's audit log must still open.
            return None

    def picture_warnings(self) -> list[str]:
        """A warning, while reference pictures are listed and are not looked for."""
        try:
            listed = self.policies.current().scope.upcoming
        except PolicyBehind:
            return []
        return self.unused_pictures() if listed.has_pictures else []

    def scrape(self) -> bytes:
        metrics, backlog = self.metrics, self.jobs.backlog()
        metrics.queue_depth.set(backlog.queued)
        metrics.queue_age.set(backlog.oldest_seconds)
        metrics.running.set(backlog.running)
        metrics.workers.set(len(self.live_workers()))
        metrics.policy_version.set(self.policies.current().version)
        metrics.descriptions_unmatched.set(bool(self.descriptions_warning()))
        for state, count in ({"refused": 0} | self.concepts.counts()).items():
            metrics.concepts.labels(state).set(count)
        return generate_latest(metrics.registry)
