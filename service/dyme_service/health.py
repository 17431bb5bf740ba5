"""What the probes and the metrics say about a process and its fleet."""

import asyncio
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog
from prometheus_client import generate_latest
from redis import RedisError

from dyme_adapters.bucket import ROOM
from dyme_service.auth.actor import DEFAULT_TENANT
from dyme_service.errors import PolicyBehind
from dyme_service.jobs.job import GENERATE
from dyme_service.jobs.problem import Unavailable
from dyme_service.jobs.queue import JobQueue
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.jobs.wakeups import Wakeups
from dyme_service.metrics import Metrics
from dyme_service.policy.corrections import is_read
from dyme_service.policy.policies import Policies
from dyme_service.receipts.images import ImageStore
from dyme_service.releases.concepts import Concepts
from dyme_service.settings import Settings

START_SECONDS = 30
"""How long a request for an image waits for this process's worker to start."""
PROBE_SECONDS = 3
"""How long /readyz waits for the policy, the database and the images before it fails."""
PREPARE_SECONDS = 2
"""How long /readyz waits for a worker to prepare for new names, and to report it in a heartbeat."""
WRITE_SECONDS = 1
"""The least time between the test writes of /readyz, which anyone can call."""
OTHER_JUDGE = (
    "Some corrections were made under another judge, and have no effect under this one. "
    "The review list marks them."
)
Reason = Callable[[], str | None]
log = structlog.get_logger(__name__)


@dataclass
class Health:
    """Answers a process's probes, and collects its metrics."""

    policies: Policies
    concepts: Concepts
    registry: WorkerRegistry
    queue: JobQueue
    wakeups: Wakeups
    images: ImageStore
    metrics: Metrics
    settings: Settings
    broken: Reason = lambda: None
    """Says why this process should be restarted. An outage elsewhere is no reason."""
    idle: Reason | None = None
    """Why this process's own worker is not taking work. A fleet's API asks about the fleet's."""
    delay: Reason = lambda: None
    """Why this process's worker would keep a job or a check waiting, if it would."""

    def __post_init__(self) -> None:
        self._probe: asyncio.Task[None] | None = None
        self._deadline = self._written_at = 0.0
        self._waiting_for = ""

    def check_alive(self) -> None:
        if reason := self.broken():
            raise Unavailable(reason)

    async def wait_for_start(self) -> None:
        """Wait up to START_SECONDS for this process's worker, then raise with its stage."""
        deadline = time.monotonic() + START_SECONDS
        while self.idle and (reason := self.idle()):
            self.check_alive()
            if time.monotonic() >= deadline:
                raise Unavailable(f"{reason} Try again once /readyz answers 200.")
            await asyncio.sleep(0.1)

    async def check_ready(self) -> None:
        self.check_alive()
        if self.idle and (reason := self.idle()):
            raise Unavailable(reason)
        await self._check_storage()
        if not self.idle and not await asyncio.to_thread(self.live_workers):
            raise Unavailable(
                "No worker is taking jobs. Start one with `dyme worker`, or see the log or the "
                "/readyz of one that is starting, or preparing for a long list."
            )
        await self._check_prepared()
        try:
            await self.wakeups.outstanding(GENERATE)
        except (RedisError, TimeoutError) as error:
            log.error("fault", error=repr(error))
            raise Unavailable("Redis cannot be reached. The log has the cause.") from error

    async def _check_prepared(self) -> None:
        """Wait a moment for a worker to prepare, so that a quick one never fails a probe."""
        deadline = time.monotonic() + PREPARE_SECONDS
        while reason := await asyncio.to_thread(self.delay if self.idle else self._fleet_delay):
            if time.monotonic() >= deadline:
                raise Unavailable(reason)
            await asyncio.sleep(0.2)

    def _fleet_delay(self) -> str | None:
        """Why a check would wait, if every worker that could answer it is still preparing."""
        policy, live = self.policies.current(), self.registry.live_inspectors()
        able = [worker for worker in live if worker.sees] or live
        reasons = [worker.preparation.delay(policy) for worker in able]
        return reasons[0] if reasons and all(reasons) else None

    async def _check_storage(self) -> None:
        """Raise what a job would fail with, or wait for. Concurrent callers share one probe."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(asyncio.to_thread(self._resolve_and_write))
            self._probe.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._deadline = time.monotonic() + PROBE_SECONDS
        probe = self._probe
        await asyncio.wait([probe], timeout=max(0, self._deadline - time.monotonic()))
        if not probe.done():
            raise Unavailable(f"Requests are waiting for {self._waiting_for}.")
        probe.result()

    def _resolve_and_write(self) -> None:
        self._waiting_for = "the policy to be read, and its names to be indexed"
        self.policies.current().resolve("a zebra", DEFAULT_TENANT)
        if time.monotonic() > self._written_at + WRITE_SECONDS:
            self._waiting_for = "the database"
            database = self.policies.database
            if database.file and shutil.disk_usage(database.file.parent).free < ROOM:
                raise Unavailable("The database's disk is full. Make room on it.")
            database.check_writable()
            self._waiting_for = "the images' storage"
            self.images.check_writable()
            self._written_at = time.monotonic()

    def live_workers(self) -> int:
        """How many workers generate or, in a deployment that only checks, inspect."""
        live = self.registry.live_inspectors if self.settings.checks_only else self.registry.live
        return len(live())

    def descriptions_warning(self) -> str | None:
        """Why this process matches no descriptions. Names still match, so it stays ready."""
        try:
            return self.policies.current().scope.descriptions_warning()
        except PolicyBehind:  # The console's audit log must still open.
            return None

    def picture_warnings(self) -> list[str]:
        """Warnings, while reference pictures or corrections are in force and are not used."""
        try:
            policy = self.policies.current()
        except PolicyBehind:
            return []
        warnings = self.registry.picture_warnings() if policy.scope.upcoming.has_pictures else []
        if made := policy.corrections.made:
            encoders = self.registry.encoders()
            if not all(is_read(each.encoder, encoders) for each in made):
                warnings += [OTHER_JUDGE]
        return warnings

    def scrape(self) -> bytes:
        metrics, backlog = self.metrics, self.queue.backlog(GENERATE)
        metrics.queue_depth.set(backlog.queued)
        metrics.queue_age.set(backlog.oldest_seconds)
        metrics.running.set(backlog.running)
        metrics.workers.set(self.live_workers())
        metrics.policy_version.set(self.policies.current().version)
        metrics.descriptions_unmatched.set(bool(self.descriptions_warning()))
        for state, count in ({"filtered": 0, "refused": 0} | self.concepts.counts()).items():
            metrics.concepts.labels(state).set(count)
        return generate_latest(metrics.registry)
