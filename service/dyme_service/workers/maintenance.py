"""The periodic chores that repair what failures leave behind. Every process does them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

import structlog

from dyme_service.background import on_thread
from dyme_service.jobs.job import KINDS
from dyme_service.jobs.queue import JobQueue
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.jobs.wakeups import Wakeups
from dyme_service.metrics import Metrics
from dyme_service.policy.reviews.service import Reviews
from dyme_service.receipts.embeddings import expire_embeddings
from dyme_service.receipts.images import ImageStore
from dyme_service.receipts.repository import expire_prompts
from dyme_service.receipts.searches import Searches
from dyme_service.settings import Settings
from dyme_service.workers.memory import MemoryTrim

log = structlog.get_logger(__name__)


@dataclass
class Maintenance:
    """Takes back lost jobs, replaces lost wakeups, and deletes what has expired."""

    settings: Settings
    queue: JobQueue
    images: ImageStore
    wakeups: Wakeups
    registry: WorkerRegistry
    metrics: Metrics
    reviews: Reviews
    searches: Searches
    _connected_since: float | None = None

    def chores(self) -> Iterator[tuple[float, Callable[[], Awaitable[None]]]]:
        """Each chore, after the seconds between its runs."""
        settings, database = self.settings, self.queue.database
        yield 1, self.take_back_lost_jobs
        yield 1, self.replace_lost_wakeups
        yield 2, MemoryTrim().trim
        yield 60, on_thread(self.searches.expire_previews)
        yield _interval(settings.keep_review_seconds), on_thread(self.reviews.expire_pictures)
        keep = settings.keep_seconds
        yield _interval(keep), on_thread(self.images.expire, keep)
        yield _interval(keep, longest=3600), on_thread(self.images.delete_orphans, keep)
        if (seconds := settings.keep_prompt_seconds) is not None:
            yield _interval(seconds), on_thread(self.reviews.expire_prompts, seconds)
            yield _interval(seconds), on_thread(expire_prompts, database, seconds)
        if (seconds := settings.keep_embedding_seconds) is not None:
            yield _interval(seconds or 120), on_thread(expire_embeddings, database, seconds)

    async def take_back_lost_jobs(self) -> None:
        connected_since, self._connected_since = self._connected_since or time.monotonic(), None
        live = await asyncio.to_thread(self.registry.live)
        self._connected_since = connected_since
        # No worker could renew a lease while the database was away, so give them time to.
        if time.monotonic() - connected_since < self.settings.lease_seconds / 2:
            return
        if lost := await asyncio.to_thread(self.queue.take_back_expired):
            self.metrics.lost.inc(lost)
            log.warning("jobs taken back from a silent worker", jobs=lost)
        if live:
            await asyncio.to_thread(self.queue.unpin, {each.facts.fingerprint for each in live})

    async def replace_lost_wakeups(self) -> None:
        for kind in KINDS.values():
            backlog = await asyncio.to_thread(self.queue.backlog, kind)
            if backlog.queued:
                missing = backlog.queued + backlog.running - await self.wakeups.outstanding(kind)
                await self.wakeups.issue(kind, missing)


def _interval(keep_seconds: float, longest: float = 60) -> float:
    """The seconds between sweeps for what is kept this long."""
    return min(longest, max(0.5, keep_seconds / 2))
