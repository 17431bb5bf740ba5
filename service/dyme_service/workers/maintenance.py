"""The chores that put right what failures leave behind. Every process does them."""

import asyncio
import time
from dataclasses import dataclass

import structlog

from dyme_service.checks.receipts import CheckReceipts
from dyme_service.jobs.images import EXPIRY_BATCH, SENT, ImageStore
from dyme_service.jobs.inspection.queue import InspectionQueue
from dyme_service.jobs.leases import JobLeases
from dyme_service.jobs.receipts import Receipts
from dyme_service.jobs.repository import JobRepository
from dyme_service.jobs.wakeups import WakeupQueue
from dyme_service.metrics import Metrics
from dyme_service.policy.reviews import Reviews
from dyme_service.settings import Settings
from dyme_service.workers.registry import WorkerRegistry

log = structlog.get_logger(__name__)


@dataclass
class Maintenance:
    """Takes back lost jobs, replaces lost wake-ups, and deletes what has expired."""

    settings: Settings
    repository: JobRepository
    images: ImageStore
    inspections: InspectionQueue
    wakeups: WakeupQueue
    leases: JobLeases
    registry: WorkerRegistry
    metrics: Metrics
    receipts: Receipts
    check_receipts: CheckReceipts
    reviews: Reviews
    _connected_since: float | None = None

    async def take_back_lost_jobs(self) -> None:
        connected_since, self._connected_since = self._connected_since or time.monotonic(), None
        live = await asyncio.to_thread(self.registry.live)
        self._connected_since = connected_since
        # While the database was away nobody could renew a lease, so they all get time to.
        if time.monotonic() - connected_since < self.settings.lease_seconds / 2:
            return
        if lost := await asyncio.to_thread(self.leases.take_back_expired):
            self.metrics.lost.inc(lost)
            log.warning("jobs taken back from a silent worker", jobs=lost)
        if live:
            await asyncio.to_thread(self.leases.unpin, {each.facts.fingerprint for each in live})

    async def replace_lost_wakeups(self) -> None:
        backlog = await asyncio.to_thread(self.repository.backlog)
        if backlog.queued:
            await self.wakeups.top_up(backlog.queued + backlog.running)

    async def expire_images(self) -> None:
        seconds = self.settings.keep_seconds
        while await asyncio.to_thread(self.images.expire, seconds):
            pass
        while keys := await asyncio.to_thread(self.inspections.expired, seconds, EXPIRY_BATCH):
            await asyncio.to_thread(self.images.delete, [k for k in keys if k.startswith(SENT)])
            await asyncio.to_thread(self.inspections.forget, keys)

    async def expire_prompts(self) -> None:
        if (seconds := self.settings.keep_prompt_seconds) is not None:
            await asyncio.to_thread(self.reviews.expire_prompts, seconds)
            for receipts in (self.receipts, self.check_receipts):
                while await asyncio.to_thread(receipts.expire_prompts, seconds):
                    pass
