"""One worker's attempt at one job, up to the transaction that lets its images leave."""

import asyncio
import time
from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from dyme_adapters.errors import StoreError
from dyme_service.background import together
from dyme_service.db.database import DatabaseUnavailable, now
from dyme_service.jobs.coverage import Coverage, subset_of
from dyme_service.jobs.job import ErasureSummary, Job, JobResult, Progress, StoredImage
from dyme_service.jobs.receipt import ErasedConcept, GuardVerdict, Receipt
from dyme_service.jobs.receipts import write_receipts
from dyme_service.policy.snapshot import Policy
from dyme_service.wiring import Services
from dyme_service.workers.generation.context import InferenceContext
from dyme_service.workers.generation.image_task import ImageTask, RenderedImage


class PolicyChanged(Exception):
    """A takedown, a date or a licence changed the policy while the images were being made."""


class Attempt:
    def __init__(self, services: Services, inference: InferenceContext, job: Job) -> None:
        self.job, self._services, self._capabilities = job, services, inference.capabilities
        self._tasks = [ImageTask(services, inference, job, index) for index in range(job.params.n)]

    @property
    def progress(self) -> Progress:
        steps = self.job.params.steps or self._capabilities.facts.steps
        return Progress(sum(task.step for task in self._tasks), steps * len(self._tasks))

    async def run(self) -> bool:
        """False if the job was cancelled or given to another worker meanwhile.

        It waits for the database for as long as it takes, and for the store for a while.
        """
        deadline = None
        while True:
            try:
                policy = await asyncio.to_thread(self._services.desk.policies.current)
                images = await together(task.settle(policy) for task in self._tasks)
                return await asyncio.to_thread(self._commit, images, policy)
            except PolicyChanged:
                continue
            except (DatabaseUnavailable, StoreError) as outage:
                if isinstance(outage, StoreError):
                    deadline = deadline or time.monotonic() + self._services.settings.outage_seconds
                    if time.monotonic() >= deadline:
                        raise
                await asyncio.sleep(0.5)

    def _commit(self, images: Sequence[RenderedImage], settled_under: Policy) -> bool:
        """The final transaction. No policy change can commit between its check and its end."""
        job = self.job
        coverage = Coverage.of(subset_of(job.params, job.tenant, settled_under), settled_under)
        with self._services.desk.policies.held() as (tx, policy):
            self._check(images, settled_under, policy)
            moment = now(tx)
            receipts = [
                self._receipt(i, rendered, policy, moment) for i, rendered in enumerate(images)
            ]
            result = _result(images, receipts, coverage)
            if held := self._services.leases.succeed(tx, job, result, moment):
                write_receipts(tx, receipts)
        return held

    def _check(
        self, images: Sequence[RenderedImage], settled_under: Policy, policy: Policy
    ) -> None:
        if policy.scope_version != settled_under.scope_version:
            raise PolicyChanged
        release = policy.release(self._capabilities.facts.fingerprint)
        for rendered in images:
            if rendered.release != release.id:  # A better adapter is no matter. A rollback may be.
                self._capabilities.erasure(self.job.params, rendered.subset, policy)

    def _receipt(
        self, index: int, rendered: RenderedImage, policy: Policy, moment: datetime
    ) -> Receipt:
        job, capabilities = self.job, self._capabilities
        return Receipt(
            id=f"{job.id}-{index}",
            job_id=job.id,
            created_at=moment,
            tenant=job.tenant,
            key_id=job.key_id,
            sha256=rendered.sha256,
            prompt=job.params.prompt,
            request=rendered.request,
            model=capabilities.facts.name,
            fingerprint=capabilities.facts.fingerprint,
            concepts=tuple(
                ErasedConcept(m.concept.id, m.concept.name, m.reason, m.matched)
                for m in rendered.subset.concepts
            ),
            applied=rendered.applied,
            composition=rendered.erasure.composition,
            policy_version=policy.version,
            release=rendered.release,
            guard=self._tasks[index].verdict,
            judge=capabilities.judge,
            warnings=rendered.warnings,
        )


def _result(
    images: Sequence[RenderedImage], receipts: Sequence[Receipt], coverage: Coverage
) -> JobResult:
    """The guard may have treated a job's images differently. The job reports their union."""
    concepts = {concept.id: concept for receipt in receipts for concept in receipt.concepts}
    erasure = ErasureSummary(
        concepts=tuple(concepts.values()),
        applied=tuple(dict.fromkeys(c for receipt in receipts for c in receipt.applied)),
        composition=receipts[0].composition,
        policy_version=receipts[0].policy_version,
        release=receipts[0].release,
        guard=max((receipt.guard for receipt in receipts), key=get_args(GuardVerdict).index),
    )
    stored = (
        StoredImage(d.key, r.request.seed, r.id) for d, r in zip(images, receipts, strict=True)
    )
    warnings = dict.fromkeys(warning for receipt in receipts for warning in receipt.warnings)
    return JobResult(tuple(stored), tuple(warnings), erasure, coverage)
