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
from dyme_service.jobs.job import ErasureSummary, Job, Progress, Result, StoredImage
from dyme_service.jobs.receipt import ErasedConcept, GuardVerdict, Receipt
from dyme_service.jobs.receipts import write_receipts
from dyme_service.policy.policy import Policy
from dyme_service.services import Services
from dyme_service.worker.easel import Draft, Easel
from dyme_service.worker.studio import Studio


class Overtaken(Exception):
    """A takedown, a date or a licence changed the policy while the images were being made."""


class Attempt:
    def __init__(self, services: Services, studio: Studio, job: Job) -> None:
        self.job, self._services, self._ability = job, services, studio.ability
        self._easels = [Easel(services, studio, job, index) for index in range(job.order.n)]

    @property
    def progress(self) -> Progress:
        steps = self.job.order.steps or self._ability.facts.steps
        return Progress(sum(easel.step for easel in self._easels), steps * len(self._easels))

    async def run(self) -> bool:
        """False if the job was cancelled or given to another worker meanwhile.

        It waits for the database for as long as it takes, and for the store for a while.
        """
        deadline = None
        while True:
            try:
                policy = await asyncio.to_thread(self._services.desk.policies.current)
                drafts = await together(easel.settle(policy) for easel in self._easels)
                return await asyncio.to_thread(self._commit, drafts, policy)
            except Overtaken:
                continue
            except (DatabaseUnavailable, StoreError) as outage:
                if isinstance(outage, StoreError):
                    deadline = deadline or time.monotonic() + self._services.settings.outage_seconds
                    if time.monotonic() >= deadline:
                        raise
                await asyncio.sleep(0.5)

    def _commit(self, drafts: Sequence[Draft], settled_under: Policy) -> bool:
        """The final transaction. No policy change can commit between its check and its end."""
        job = self.job
        coverage = Coverage.of(subset_of(job.order, job.tenant, settled_under), settled_under)
        with self._services.desk.policies.held() as (tx, policy):
            self._check(drafts, settled_under, policy)
            moment = now(tx)
            receipts = [self._receipt(i, draft, policy, moment) for i, draft in enumerate(drafts)]
            result = _result(drafts, receipts, coverage)
            if held := self._services.leases.succeed(tx, job, result, moment):
                write_receipts(tx, receipts)
        return held

    def _check(self, drafts: Sequence[Draft], settled_under: Policy, policy: Policy) -> None:
        if policy.scope_version != settled_under.scope_version:
            raise Overtaken
        release = policy.release(self._ability.facts.fingerprint)
        for draft in drafts:
            if draft.release != release.id:  # A better adapter is no matter. A rollback may be.
                self._ability.erasure(self.job.order, draft.subset, policy)

    def _receipt(self, index: int, draft: Draft, policy: Policy, moment: datetime) -> Receipt:
        job, ability = self.job, self._ability
        return Receipt(
            id=f"{job.id}-{index}",
            job_id=job.id,
            created_at=moment,
            tenant=job.tenant,
            key_id=job.key_id,
            sha256=draft.sha256,
            prompt=job.order.prompt,
            request=draft.request,
            model=ability.facts.name,
            fingerprint=ability.facts.fingerprint,
            concepts=tuple(
                ErasedConcept(m.concept.id, m.concept.name, m.reason, m.matched)
                for m in draft.subset.concepts
            ),
            applied=draft.applied,
            composition=draft.erasure.composition,
            policy_version=policy.version,
            release=draft.release,
            guard=self._easels[index].verdict,
            judge=ability.judge,
            warnings=draft.warnings,
        )


def _result(drafts: Sequence[Draft], receipts: Sequence[Receipt], coverage: Coverage) -> Result:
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
    images = (
        StoredImage(d.key, r.request.seed, r.id) for d, r in zip(drafts, receipts, strict=True)
    )
    warnings = dict.fromkeys(warning for receipt in receipts for warning in receipt.warnings)
    return Result(tuple(images), tuple(warnings), erasure, coverage)
