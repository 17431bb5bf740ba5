"""What a caller can do with a queued job: read it, follow it, wait for it and cancel it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from dyme_service.db.database import DatabaseUnavailable
from dyme_service.jobs.events import Inbox, JobEvents
from dyme_service.jobs.job import Job
from dyme_service.jobs.problem import CANCELLED, JobFailed, Unavailable
from dyme_service.jobs.queue import JobQueue

QUIET_SECONDS = 10
"""The longest gap between events in a stream, so that proxies do not close it as idle."""


@dataclass(frozen=True)
class JobTracker:
    """Gives jobs to their tenants, each with its images if the policy in force lets them leave."""

    queue: JobQueue
    events: JobEvents
    cleared: Callable[[Job], Awaitable[Job]]
    """Adds a succeeded job's pictures, or marks it withheld if the policy now forbids them."""
    wait_seconds: float

    async def get(self, job_id: str, tenant: str) -> Job:
        return await self.cleared(await asyncio.to_thread(self.queue.get, job_id, tenant))

    async def wait(self, job: Job, idempotency_key: str | None = None) -> Job:
        """Wait for a job to succeed. If the caller leaves, a job with no key is cancelled."""
        try:
            with self.events.about(job.id) as inbox:
                job = await self.cleared(job)
                async with asyncio.timeout(self.wait_seconds):
                    async for state in self._states(job, inbox):
                        job = state
        except (asyncio.CancelledError, TimeoutError) as error:
            if not idempotency_key:
                with suppress(DatabaseUnavailable):
                    await asyncio.to_thread(self.queue.cancel, job)
            if isinstance(error, TimeoutError):
                raise Unavailable(
                    f"The job did not finish in {self.wait_seconds:g} s. "
                    'Send it with "Prefer: respond-async" to wait longer.'
                ) from None
            raise
        if job.result is None:
            raise JobFailed(job.error or CANCELLED)
        return job

    async def follow(self, job_id: str, tenant: str) -> AsyncGenerator[Job, None]:
        """The job as it is now and after each change, ending with its last state."""
        with self.events.about(job_id) as inbox:
            async for job in self._states(await self.get(job_id, tenant), inbox):
                yield job

    async def cancel(self, job_id: str, tenant: str) -> Job:
        job = await asyncio.to_thread(self.queue.get, job_id, tenant)
        await asyncio.to_thread(self.queue.cancel, job)
        await self.events.publish({job_id: None})
        return await self.get(job_id, tenant)

    async def _states(self, job: Job, inbox: Inbox) -> AsyncIterator[Job]:
        yield job
        while not job.ended:
            progress = None
            with suppress(TimeoutError):
                async with asyncio.timeout(QUIET_SECONDS):
                    progress = await inbox.get()
            if progress:
                job = replace(job, status="running", progress=progress)
            else:
                with suppress(DatabaseUnavailable):  # The job outlasts an outage, and so may we.
                    job = await self.get(job.id, job.tenant)
            yield job
