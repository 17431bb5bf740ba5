"""Delivery, by docket: one ticket for each unfinished job.

A ticket names no job. The worker that gets one claims whichever job's turn it is in SQL, so tenants
are served fairly whatever order they came in. A spare ticket claims nothing, and a lost one is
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


async def ticket() -> None:
    """What a process that only issues tickets has under that name."""


class WakeupQueue:
    def __init__(self, docket: Docket) -> None:
        self._docket = docket
        docket.register(ticket)

    async def issue(self) -> None:
        """The job is safe in SQL, so an outage is no error: `top_up` makes up for it."""
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(PATIENCE):
                await self._docket.add("ticket")()

    async def outstanding(self) -> int:
        """Waiting or being served."""
        async with asyncio.timeout(PATIENCE), self._docket.redis() as redis:
            return await redis.xlen(self._docket.stream_key)

    async def top_up(self, unfinished: int) -> None:
        missing = unfinished - await self.outstanding()
        async with asyncio.timeout(PATIENCE):
            await self._docket.add_many(self._docket.call("ticket")() for _ in range(missing))

    def consumer(self, serve: Callable[[], Awaitable[None]], at_once: int, lease: float) -> Worker:
        """A docket worker that calls `serve` for each ticket that it gets."""
        self._docket.register(serve, names=["ticket"])
        return Worker(
            self._docket,
            concurrency=at_once,
            redelivery_timeout=timedelta(seconds=lease),
            reconnection_delay=timedelta(seconds=1),
            scheduling_resolution=timedelta(minutes=1),  # No ticket is for later.
            schedule_automatic_tasks=False,
        )
