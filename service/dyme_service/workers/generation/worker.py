"""The worker for generations: it draws a job's images, and commits them under the latest policy."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from dyme.errors import BadRequest, ConceptBlocked, ConceptRefused, OutputBlocked
from dyme_adapters.errors import DymeError, StoreError
from dyme_service.background import together
from dyme_service.db.database import DatabaseUnavailable
from dyme_service.jobs.coverage import subset_of
from dyme_service.jobs.intake import first_able
from dyme_service.jobs.job import GENERATE, Job, Progress
from dyme_service.jobs.latest_policy import PolicyChanged
from dyme_service.jobs.problem import PastLimit
from dyme_service.policy.outcomes import count_refusal
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.workers.generation.completion import JobCompletion
from dyme_service.workers.generation.drawer import Drawer
from dyme_service.workers.generation.image_task import ImageTask
from dyme_service.workers.worker import Worker


@dataclass
class GenerationWorker(Worker):
    """Runs a task for each image of a job, and publishes the job's progress."""

    kind = GENERATE
    capabilities: WorkerCapabilities
    drawer: Drawer
    new_task: Callable[[Job, int], ImageTask]
    is_delayed: Callable[[], bool]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.metrics.held.set_function(lambda: len(self.held))
        self._completion = JobCompletion(self.policies, self.queue, self.capabilities)
        self._drawing: dict[str, tuple[list[ImageTask], int]] = {}
        """Each running job's image tasks, and the steps that one image takes."""
        self._published: dict[str, Progress] = {}

    def report(self) -> WorkerCapabilities:
        return self.capabilities

    def broken(self) -> bool:
        return self.drawer.broken

    def delayed(self) -> bool:
        return self.is_delayed()

    async def run(self, job: Job) -> str:
        if job.attempt == 1:
            waited = (datetime.now(UTC) - job.created_at).total_seconds()
            self.metrics.queue_wait.observe(max(0, waited))
        tasks = [self.new_task(job, index) for index in range(job.params.n)]
        self._drawing[job.id] = tasks, job.params.steps or self.capabilities.facts.steps
        try:
            return "succeeded" if await self._draw(job, tasks) else "abandoned"
        except (BadRequest, PastLimit, ConceptBlocked, OutputBlocked) as refusal:
            drawn = isinstance(refusal, OutputBlocked)
            if not drawn and await asyncio.to_thread(self._pass_on, job, refusal):
                return "passed_on"
            if isinstance(refusal, ConceptBlocked | OutputBlocked):
                await asyncio.to_thread(self._count_refusal, job, tasks, refusal)
            raise
        finally:
            self._drawing.pop(job.id, None)
            for task in tasks:
                task.drawing.close()

    def record(self, outcome: str, seconds: float) -> None:
        self.metrics.jobs.labels(outcome).observe(seconds)

    async def publish_progress(self) -> None:
        progress = {
            id: Progress(
                round(steps * sum(t.drawing.share_done for t in tasks)), steps * len(tasks)
            )
            for id, (tasks, steps) in self._drawing.items()
        }
        told, self._published = self._published, progress
        if moved := {id: now for id, now in progress.items() if now != told.get(id)}:
            await self.events.publish(moved)

    async def _draw(self, job: Job, tasks: list[ImageTask]) -> bool:
        """Draw a job's images and commit them. False if it was cancelled, or its lease was lost.

        It waits for the database for as long as it takes, and for the store for --outage-seconds.
        """
        deadline = None
        while True:
            try:
                policy = await asyncio.to_thread(self.policies.current)
                images = await together(task.settle(policy) for task in tasks)
                return await asyncio.to_thread(self._completion.commit, job, images, policy)
            except PolicyChanged:
                continue
            except (DatabaseUnavailable, StoreError) as outage:
                if isinstance(outage, StoreError):
                    deadline = deadline or time.monotonic() + self.settings.outage_seconds
                    if time.monotonic() >= deadline:
                        raise
                await asyncio.sleep(0.5)

    def _count_refusal(
        self, job: Job, tasks: list[ImageTask], refusal: ConceptBlocked | OutputBlocked
    ) -> None:
        policy, shown = self.policies.current(), {id for task in tasks for id in task.shown}
        subset = subset_of(job.params, job.tenant, policy)
        database, user = self.queue.database, job.params.user
        count_refusal(database, policy, job.tenant, user, refusal, subset, shown)

    def _pass_on(self, job: Job, refusal: DymeError) -> bool:
        """Hand a refused job to the workers of another model, if any of them can run it.

        It is done only once, because no other worker's LoRAs or view of a picture is known here.
        """
        others = [each for each in self.registry.live() if each.facts.fingerprint != self.offer]
        if others and not job.needs and not isinstance(refusal, ConceptRefused):
            with suppress(DymeError):
                policy = self.policies.current()
                subset = subset_of(job.params, job.tenant, policy)
                able = first_able(others, job.params, subset, policy, self.settings)
                self.queue.hand_back(job, needs=able.facts.fingerprint)
                return True
        return False
