"""The inspection worker: it answers what API processes ask about pictures and prompts."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import structlog

from dyme.judge.hit import Origin
from dyme.pictures import PictureLimits, read_picture
from dyme_service.background import alongside, every, together
from dyme_service.db.database import DatabaseUnavailable
from dyme_service.jobs.coverage import subset_of
from dyme_service.jobs.events import JobEvents
from dyme_service.jobs.extent import PolicyExtent
from dyme_service.jobs.images import SENT, ImageStore
from dyme_service.jobs.inspection.findings import Findings, Inspection
from dyme_service.jobs.inspection.queue import InspectionQueue
from dyme_service.jobs.inspection.registry import InspectionCapabilities, InspectionRegistry
from dyme_service.jobs.inspection.waiting import QUEUED
from dyme_service.jobs.problem import Unavailable
from dyme_service.jobs.repository import JobRepository
from dyme_service.metrics import Metrics
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy
from dyme_service.settings import Settings
from dyme_service.workers.look import Look

BATCH = 8
ANY_SIZE = PictureLimits(sys.maxsize, sys.maxsize)
"""What is in the store was either drawn here, or let in by the API's limits."""
FAILED = "A worker failed to inspect the picture, and its log has the cause. Try again shortly."
UNDESCRIBED = (
    "A takedown has added descriptions, and the prompt cannot be compared with them while the "
    "embedder is absent. Try again shortly."
)
log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class InspectionWorker:
    """Runs beside a generating worker and shares its judge, or alone with no diffusion model."""

    name: str
    settings: Settings
    look: Look | None
    policies: Policies
    queue: InspectionQueue
    registry: InspectionRegistry
    jobs: JobRepository
    images: ImageStore
    events: JobEvents
    metrics: Metrics

    @property
    def _capabilities(self) -> InspectionCapabilities:
        return InspectionCapabilities.of(self.look is not None, self.settings)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        await self._heartbeat()
        beats = every(self.settings.lease_seconds / 5, self._heartbeat)
        async with alongside(beats, every(1, self._take_inspections)):
            yield
        with suppress(DatabaseUnavailable):
            await asyncio.to_thread(self.registry.report, self.name, self._capabilities, 0)

    async def _heartbeat(self) -> None:
        seconds = self.settings.lease_seconds
        await asyncio.to_thread(self.registry.report, self.name, self._capabilities, seconds)

    async def _take_inspections(self) -> None:
        subjects = self._capabilities.subjects
        with self.events.about(QUEUED) as inbox:
            while True:
                while not inbox.empty():
                    inbox.get_nowait()
                if claimed := await asyncio.to_thread(self.queue.claim, subjects, BATCH):
                    policy = await asyncio.to_thread(self.policies.current)
                    await together(self._answer(each, policy) for each in claimed)
                else:
                    await inbox.get()

    async def _answer(self, inspection: Inspection, policy: Policy) -> None:
        try:
            findings = await self._inspect(inspection, policy)
        except Exception as error:
            log.exception("inspection failed", key=inspection.key)
            problem = str(error) if isinstance(error, Unavailable) else FAILED
            await asyncio.to_thread(self.queue.fail, inspection, problem)
            outcome = "failed"
        else:
            await asyncio.to_thread(self.queue.answer, inspection, findings)
            outcome = "listed" if findings.hits or findings.unerased else "clear"
        self.metrics.inspections.labels(outcome).inc()
        await self.events.publish({inspection.key: None})

    async def _inspect(self, inspection: Inspection, policy: Policy) -> Findings:
        extent = PolicyExtent.of(policy, inspection.tenant)
        if inspection.subject == "prompt":
            unerased = await asyncio.to_thread(self._unerased, inspection, policy)
            return Findings(extent, unerased=unerased)
        assert self.look
        file = await asyncio.to_thread(self.images.get, inspection.key)
        image = await asyncio.to_thread(read_picture, file, "image", ANY_SIZE)
        origin = await asyncio.to_thread(self._origin, inspection)
        hits = await self.look(image, policy, inspection.tenant, origin)
        inspector, sought = self.look.inspector, policy.guarded(inspection.tenant)
        return Findings(extent, inspector.names(sought), hits, warnings=inspector.warnings(sought))

    def _origin(self, picture: Inspection) -> Origin:
        if picture.key.startswith(SENT):
            return "foreign"
        params = self.jobs.get(picture.key.partition("/")[0], picture.tenant).params
        return "edited" if params.edit or params.loras else "drawn"

    def _unerased(self, inspection: Inspection, policy: Policy) -> tuple[str, ...]:
        """A worker that was given no embedder matches names only, as it does for a new job."""
        job = self.jobs.get(inspection.key, inspection.tenant)
        needed = subset_of(job.params, job.tenant, policy)
        if self.policies.embedder and not needed.complete:
            raise Unavailable(UNDESCRIBED)
        assert job.result
        return job.result.coverage.unerased(needed)
