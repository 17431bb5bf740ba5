"""The queue of wakeups in Redis, by docket: one for each unfinished job.

A wakeup names no job. The worker that gets one claims whichever job's turn it is in SQL, so tenants
are served fairly whatever order they came in. A spare wakeup claims nothing, and a lost one is
issued again, so Redis holds nothing that has to survive.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from urllib.parse import urlsplit

from docket import Docket, Worker
from redis import RedisError

from dyme_adapters.errors import DymeError
from dyme_service.db.database import ENCODE

TASK = "ticket"  # The name in Redis, which workers of every version share.
PATIENCE = 2
"""Seconds to wait for Redis. docket sets no timeout of its own."""


def open_docket(url: str | None) -> Docket:
    if url and not url.startswith(("redis://", "rediss://", "redis+", "rediss+", "unix://")):
        raise DymeError("--redis takes a URL, such as redis://localhost:6379/0.")
    if url and "@" in url and "@" not in urlsplit(url).netloc:
        raise DymeError(f"--redis has an @ after its host. {ENCODE}")
    if url and "max_connections" not in url:
        url += f"{'&' if '?' in url else '?'}max_connections=4096"
    return Docket("dyme", url or "memory://", execution_ttl=timedelta(0))


async def _wakeup() -> None:
    """A stand-in for the task, in a process that only issues wakeups."""


class WakeupQueue:
    """Issues wakeups, counts them, and hands them to a worker."""

    def __init__(self, docket: Docket) -> None:
        self._docket = docket
        docket.register(_wakeup, names=[TASK])

    async def issue(self) -> None:
        """Wake one worker. The job is safe in SQL, and `top_up` makes up for an outage."""
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(PATIENCE):
                await self._docket.add(TASK)()

    async def outstanding(self) -> int:
        """How many wakeups are waiting or being served."""
        async with asyncio.timeout(PATIENCE), self._docket.redis() as redis:
            return await redis.xlen(self._docket.stream_key)

    async def top_up(self, unfinished: int) -> None:
        missing = unfinished - await self.outstanding()
        async with asyncio.timeout(PATIENCE):
            await self._docket.add_many(self._docket.call(TASK)() for _ in range(missing))

    def consumer(self, serve: Callable[[], Awaitable[None]], at_once: int, lease: float) -> Worker:
        """A docket worker that calls `serve` for each wakeup that it gets."""
        self._docket.register(serve, names=[TASK])
        return Worker(
            self._docket,
            concurrency=at_once,
            redelivery_timeout=timedelta(seconds=lease),
            reconnection_delay=timedelta(seconds=1),
            scheduling_resolution=timedelta(minutes=1),  # No wakeup is for later.
            schedule_automatic_tasks=False,
        )
