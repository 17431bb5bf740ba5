"""What a caller can do with jobs. The routes and the console both come through here."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace

import structlog

from dyme.concepts.resolution import Resolution
from dyme_service.auth.actor import Actor
from dyme_service.db.database import DatabaseUnavailable
from dyme_service.jobs.admission import Admission
from dyme_service.jobs.events import Inbox, JobEvents
from dyme_service.jobs.images import ImageStore
from dyme_service.jobs.intake import JobIntake
from dyme_service.jobs.job import Job
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.problem import CANCELLED, JobFailed, Unavailable
from dyme_service.jobs.repository import JobRepository
from dyme_service.jobs.wakeups import WakeupQueue
from dyme_service.policy.desk import Desk
from dyme_service.settings import Settings

QUIET_SECONDS = 10
"""A follower hears at least this often, so that no proxy takes the stream for dead."""
log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Jobs:
    settings: Settings
    desk: Desk
    admission: Admission
    intake: JobIntake
    repository: JobRepository
    results: ImageStore
    wakeups: WakeupQueue
    events: JobEvents

    def resolve(self, params: GenerationParams, caller: Actor) -> Resolution:
        params.check(self.settings)
        return self.desk.policies.current().resolve(params.prompt, caller.tenant, params.erase)

    async def submit(
        self, params: GenerationParams, caller: Actor, idempotency_key: str | None = None
    ) -> Job:
        """Once this returns, the job will end exactly once, whichever process dies."""
        job = await asyncio.to_thread(self._accept, params, caller, idempotency_key)
        if job.status == "queued":
            await self.wakeups.issue()
        return job

    async def generate(
        self, params: GenerationParams, caller: Actor, idempotency_key: str | None = None
    ) -> Job:
        """Submit, and wait for the pictures. Giving up cancels a job that has no key."""
        job = await asyncio.to_thread(self._accept, params, caller, idempotency_key)
        try:
            with self.events.about(job.id) as inbox:
                if job.status == "queued":
                    await self.wakeups.issue()
                async with asyncio.timeout(self.settings.wait_seconds):
                    async for state in self._states(job, inbox, caller):
                        job = state
        except (asyncio.CancelledError, TimeoutError) as error:
            if not idempotency_key:
                with suppress(DatabaseUnavailable):
                    await asyncio.to_thread(self.repository.cancel, job)
            if isinstance(error, TimeoutError):
                raise Unavailable(
                    f"The job did not finish in {self.settings.wait_seconds:g} s. "
                    'Send it with "Prefer: respond-async" to wait longer.'
                ) from None
            raise
        if job.result is None:
            raise JobFailed(job.error or CANCELLED)
        return job

    async def get(self, job_id: str, caller: Actor) -> Job:
        return await asyncio.to_thread(
            lambda: self.results.cleared(self.repository.get(job_id, caller.tenant))
        )

    async def cancel(self, job_id: str, caller: Actor) -> Job:
        await asyncio.to_thread(
            lambda: self.repository.cancel(self.repository.get(job_id, caller.tenant))
        )
        await self.events.tell({job_id: None})
        return await self.get(job_id, caller)

    async def follow(self, job_id: str, caller: Actor) -> AsyncGenerator[Job, None]:
        """The job as it is now and after each change, ending with its last state."""
        with self.events.about(job_id) as inbox:
            async for job in self._states(await self.get(job_id, caller), inbox, caller):
                yield job

    async def _states(self, job: Job, inbox: Inbox, caller: Actor) -> AsyncIterator[Job]:
        yield job
        while not job.ended:
            progress = None
            with suppress(TimeoutError):
                async with asyncio.timeout(QUIET_SECONDS):
                    progress = await inbox.get()
            if progress:
                job = replace(job, status="running", progress=progress)
            else:
                with suppress(
                    DatabaseUnavailable
                ):  # The job outlasts an outage. So can its caller.
                    job = await self.get(job.id, caller)
            yield job

    def _accept(self, params: GenerationParams, caller: Actor, idempotency_key: str | None) -> Job:
        if idempotency_key and (first := self.intake.repeated(params, caller, idempotency_key)):
            return self.results.cleared(first)
        self.admission.check(params, caller)
        request_id = structlog.contextvars.get_contextvars().get("request_id", "")
        job = self.intake.add(params, caller, idempotency_key, request_id)
        prompt = {"prompt": params.prompt} if self.settings.log_prompts else {}
        log.info("job queued", job_id=job.id, tenant=job.tenant, **prompt)
        return job
