"""Events about a job's progress and end, sent through Redis to whichever process is waiting."""

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from dataclasses import astuple

from docket import Docket
from redis import RedisError

from dyme_service.jobs.job import Progress
from dyme_service.jobs.queue import JobQueue
from dyme_service.jobs.wakeups import REDIS_SECONDS

CHANNEL = "dyme:news"
Inbox = asyncio.Queue[Progress | None]
"""One follower's events: progress, or None when the job's row has changed."""


class JobEvents:
    """Publishes events, and hands each to those in this process who wait for it."""

    def __init__(self, docket: Docket, queue: JobQueue) -> None:
        self._docket, self._queue = docket, queue
        self._inboxes: dict[str, set[Inbox]] = {}

    async def publish(self, events: Mapping[str, Progress | None]) -> None:
        message = json.dumps({job_id: item and astuple(item) for job_id, item in events.items()})
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(REDIS_SECONDS), self._docket.redis() as redis:
                await redis.publish(CHANNEL, message)

    @contextmanager
    def about(self, job_id: str) -> Iterator[Inbox]:
        inbox = Inbox()
        self._inboxes.setdefault(job_id, set()).add(inbox)
        try:
            yield inbox
        finally:
            self._inboxes[job_id].remove(inbox)
            if not self._inboxes[job_id]:
                del self._inboxes[job_id]

    async def listen(self) -> None:
        """Deliver published events to this process's followers, until the connection breaks."""
        async with self._docket.redis() as redis, aclosing(redis.pubsub()) as subscription:
            await subscription.subscribe(CHANNEL)
            while True:
                message = await subscription.get_message(timeout=1)
                if message is None:
                    await asyncio.sleep(0.001)  # A dead connection answers without waiting.
                elif message["type"] == "message":
                    for job_id, item in json.loads(message["data"]).items():
                        self._deliver(job_id, item and Progress(*item))

    async def catch_up(self) -> None:
        """Wake the followers of every job that has ended, in case their event was lost."""
        if awaited := set(self._inboxes):
            for job_id in awaited - await asyncio.to_thread(self._queue.unfinished, awaited):
                self._deliver(job_id, None)

    def _deliver(self, job_id: str, item: Progress | None) -> None:
        for inbox in self._inboxes.get(job_id, ()):
            inbox.put_nowait(item)
