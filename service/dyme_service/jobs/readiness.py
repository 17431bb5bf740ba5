"""Whether a job could be taken and kept now, found by doing what one needs."""

import asyncio
import shutil
import time

from dyme_adapters.bucket import ROOM
from dyme_service.auth.actor import DEFAULT_TENANT
from dyme_service.jobs.images import ImageStore
from dyme_service.jobs.problem import Unavailable
from dyme_service.policy.policies import Policies

SLOW_SECONDS = 3
"""How long the checks may take before the process counts as not ready."""
WRITE_SECONDS = 1
"""The least time between their writes, since a probe needs no key."""


class Readiness:
    """Resolves a prompt, and writes to the database and the images. Probes share one attempt."""

    def __init__(self, policies: Policies, images: ImageStore) -> None:
        self._policies, self._images = policies, images
        self._attempt: asyncio.Task[None] | None = None
        self._deadline = self._written_at = 0.0
        self._waiting_for = ""

    async def check(self) -> None:
        """Raise what a job would meet, or what it would be waiting for."""
        if self._attempt is None or self._attempt.done():
            self._attempt = asyncio.create_task(asyncio.to_thread(self._try))
            self._attempt.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._deadline = time.monotonic() + SLOW_SECONDS
        attempt = self._attempt
        await asyncio.wait([attempt], timeout=max(0, self._deadline - time.monotonic()))
        if not attempt.done():
            raise Unavailable(f"Requests are waiting for {self._waiting_for}.")
        attempt.result()

    def _try(self) -> None:
        self._waiting_for = "the policy to be read, and its names to be indexed"
        self._policies.current().resolve("a zebra", DEFAULT_TENANT)
        if time.monotonic() > self._written_at + WRITE_SECONDS:
            self._waiting_for = "the database"
            database = self._policies.database
            if database.file and shutil.disk_usage(database.file.parent).free < ROOM:
                raise Unavailable("The database's disk is full. Make room on it.")
            database.check_writable()
            self._waiting_for = "the images' storage"
            self._images.check_writable()
            self._written_at = time.monotonic()
