"""Wakeups in Redis, by docket: one for each unfinished job, in a stream for each kind of job.

A wakeup names no job. The worker that gets one claims whichever job's turn it is in SQL, so tenants
are served fairly whatever order they came in. A spare wakeup claims nothing, and a lost one is
issued again, so Redis holds nothing that has to survive.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from urllib.parse import urlsplit

from docket import Docket, Worker
from redis import RedisError
from redis.asyncio.connection import parse_url

from dyme_adapters.errors import DymeError
from dyme_service.db.database import ENCODE
from dyme_service.jobs.job import KINDS, Kind

TASK = "wakeup"
REDIS_SECONDS = 2
"""How long to wait for Redis. docket sets no timeout of its own."""


async def _wakeup() -> None:
    """A placeholder for the task, in a process that only issues wakeups."""


def _checked(url: str) -> str:
    """Refuse a malformed URL, and give a sound one a pool that is large enough."""
    usage = "--redis takes a URL, such as redis://localhost:6379/0."
    if not url.startswith(("redis://", "rediss://", "redis+", "rediss+", "unix://")):
        raise DymeError(usage)
    try:
        if "@" in url and "@" not in urlsplit(url).netloc:
            raise DymeError(f"--redis has an @ after its host. {ENCODE}")
        if url.startswith(("redis://", "rediss://")):  # A sentinel's URL has several hosts.
            parse_url(url)
    except ValueError:  # Its message may quote the password.
        raise DymeError(f"{usage} Its host, its port or an option is malformed.") from None
    if "max_connections" in url:
        return url
    return f"{url}{'&' if '?' in url else '?'}max_connections=4096"


class Wakeups:
    """Issues wakeups, counts them, and hands them to workers. With no URL they stay in memory."""

    def __init__(self, url: str | None) -> None:
        url = _checked(url) if url else "memory://"
        self.dockets = {
            kind: Docket(kind.prefix, url, execution_ttl=timedelta(0)) for kind in KINDS.values()
        }
        for docket in self.dockets.values():
            docket.register(_wakeup, names=[TASK])

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as connections:
            for docket in self.dockets.values():
                await connections.enter_async_context(docket)
            yield

    async def issue(self, kind: Kind, count: int = 1) -> None:
        """Wake `count` workers. If Redis is away, maintenance issues the wakeups later."""
        docket = self.dockets[kind]
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(REDIS_SECONDS):
                await docket.add_many(docket.call(TASK)() for _ in range(count))

    async def outstanding(self, kind: Kind) -> int:
        """How many wakeups are waiting or being served."""
        docket = self.dockets[kind]
        async with asyncio.timeout(REDIS_SECONDS), docket.redis() as redis:
            return await redis.xlen(docket.stream_key)

    def consumer(
        self, kind: Kind, serve: Callable[[], Awaitable[None]], slots: int, lease: timedelta
    ) -> Worker:
        """A docket worker that calls `serve` for each wakeup, at most `slots` at a time."""
        self.dockets[kind].register(serve, names=[TASK])
        return Worker(
            self.dockets[kind],
            concurrency=slots,
            redelivery_timeout=lease,
            reconnection_delay=timedelta(seconds=1),
            scheduling_resolution=timedelta(minutes=1),  # No wakeup is scheduled for later.
            schedule_automatic_tasks=False,
        )
