"""End a job: the transaction that checks the policy once more and writes the receipts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from dyme.erasure.guard import GuardVerdict
from dyme_service.db.database import now
from dyme_service.jobs.coverage import Coverage, PolicyExtent, subset_of
from dyme_service.jobs.job import ErasedConcept, ErasureSummary, Job, JobResult, StoredImage
from dyme_service.jobs.latest_policy import PolicyChanged, require_unchanged
from dyme_service.jobs.queue import JobQueue
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy
from dyme_service.receipts.counting import count_job
from dyme_service.receipts.embeddings import write_embeddings
from dyme_service.receipts.licensed import spared_by_licence, with_licences
from dyme_service.receipts.near_copies import write_signatures
from dyme_service.receipts.receipt import LicensedConcept, Receipt, SeenConcept
from dyme_service.receipts.repository import write_receipts
from dyme_service.receipts.signature import Signature
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.workers.generation.image_task import RenderedImage


@dataclass(frozen=True)
class JobCompletion:
    """Lets the images of one worker's jobs leave."""

    policies: Policies
    queue: JobQueue
    worker: WorkerCapabilities

    def commit(self, job: Job, images: Sequence[RenderedImage], settled_under: Policy) -> bool:
        """Mark the job succeeded, or raise PolicyChanged. False if it is no longer this worker's.

        No policy change can commit between the check and the end of the transaction.
        """
        subset = subset_of(job.params, job.tenant, settled_under)
        coverage = Coverage.of(subset, settled_under, [each.generated.plan for each in images])
        spared = spared_by_licence(job.params.prompt, job.tenant, settled_under)
        signatures = {each.sha256: Signature.of(each.generated.image) for each in images}
        with self.policies.held() as (tx, policy):
            self._check(job, images, settled_under, policy)
            moment, licensed = now(tx), with_licences(policy, job.tenant, spared)
            receipts = [
                self._receipt(job, i, rendered, licensed, policy, moment)
                for i, rendered in enumerate(images)
            ]
            result = _result(job, images, receipts, coverage, PolicyExtent.of(policy, job.tenant))
            if held := self.queue.succeed(tx, job, result, moment):
                write_receipts(tx, receipts)
                write_embeddings(tx, receipts, [rendered.embedding for rendered in images])
                write_signatures(tx, signatures)
                count_job(tx, policy, receipts)
        return held

    def _check(
        self, job: Job, images: Sequence[RenderedImage], settled_under: Policy, policy: Policy
    ) -> None:
        require_unchanged(settled_under, policy)
        release = policy.release(self.worker.facts.fingerprint)
        for rendered in images:
            if not rendered.generated.plan.in_force(release):
                raise PolicyChanged
            if rendered.release != release.id:  # A member that was idle may have lost its adapter.
                self.worker.require_able(rendered.generated.subset, policy, job.params.composition)

    def _receipt(
        self,
        job: Job,
        index: int,
        rendered: RenderedImage,
        licensed: Sequence[LicensedConcept],
        policy: Policy,
        moment: datetime,
    ) -> Receipt:
        worker, generated = self.worker, rendered.generated
        erased = {member.concept.id for member in generated.subset.members}
        compared = policy.hierarchy.has_pictures and generated.verdict != "off"
        return Receipt(
            id=job.receipt_id(index),
            job_id=job.id,
            created_at=moment,
            tenant=job.tenant,
            key_id=job.key_id,
            sha256=rendered.sha256,
            prompt=job.params.prompt,
            request=generated.plan.request,
            model=worker.facts.name,
            fingerprint=worker.facts.fingerprint,
            concepts=tuple(
                ErasedConcept(m.concept.id, m.concept.name, m.reason, m.matched)
                for m in generated.erased
            ),
            applied=generated.plan.applied,
            composition=job.params.composition or worker.composition,
            policy_version=policy.version,
            release=rendered.release,
            guard=generated.verdict,
            judge=worker.judge,
            matcher=worker.judge if compared else None,
            warnings=generated.warnings,
            plan=generated.plan,
            licensed=tuple(concept for concept in licensed if concept.id not in erased),
            observed=tuple(SeenConcept(seen.id, seen.name) for seen in generated.observed),
            user=job.params.user or None,
            encoder=rendered.embedding.encoder if rendered.embedding else None,
        )


def _result(
    job: Job,
    images: Sequence[RenderedImage],
    receipts: Sequence[Receipt],
    coverage: Coverage,
    extent: PolicyExtent,
) -> JobResult:
    """A job's result: the union of its images', which the guard may have treated differently."""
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
        StoredImage(image.key, job.params.request(index).seed, job.receipt_id(index))
        for index, image in enumerate(images)
    )
    warnings = dict.fromkeys(warning for receipt in receipts for warning in receipt.warnings)
    return JobResult(tuple(stored), tuple(warnings), erasure, coverage, extent)
