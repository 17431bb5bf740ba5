"""Decides, at each fetch, whether a job's stored images may leave under the policy in force."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import structlog

from dyme.concepts.concept import Concept
from dyme.errors import ConceptRefused, quoted
from dyme_adapters.errors import NotStored
from dyme_service.errors import Forbidden, NotFound
from dyme_service.jobs.coverage import subset_of
from dyme_service.jobs.inspections import Inspections
from dyme_service.jobs.job import Inspection, Job, JobResult
from dyme_service.jobs.problem import WITHHELD, JobFailed, Problem
from dyme_service.jobs.queue import JobQueue
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.policy.snapshot import Policy
from dyme_service.receipts.images import ImageStore, Link

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Clearance:
    """Resolves the job's prompt again. If the policy lists more, a worker inspects the pictures."""

    queue: JobQueue
    images: ImageStore
    inspections: Inspections
    registry: WorkerRegistry

    async def cleared(self, job: Job) -> Job:
        """The job with its pictures, or marked withheld. A job with no result is unchanged."""
        if job.result is None:
            return job
        return await self.inspections.decided(partial(self._fetch, job, slice(None)))

    async def open(self, link: Link) -> Job:
        """The job of a signed link, with only that link's picture."""
        job = await asyncio.to_thread(self.queue.find, link.job_id)
        if job is None or not link.opens(job):
            raise Forbidden("This link has expired, or is not one that the server made.")
        which = slice(int(link.index), int(link.index) + 1)
        job = await self.inspections.decided(partial(self._fetch, job, which))
        if job.error:
            raise JobFailed(job.error)
        return job

    def _fetch(self, job: Job, which: slice, policy: Policy) -> Job:
        assert job.result
        keys = [image.key for image in job.result.images[which]]
        try:
            pictures = tuple(map(self.images.get, keys))
        except NotStored as error:
            advice = "Every process needs the same --images."
            log.error("image_missing", error=f"{error} {advice}")
            raise NotFound("The job's images are not stored. Send it as a new request.") from error
        if problem := self._objection(job, job.result, keys, policy):
            return replace(job, status="withheld", result=None, error=problem)
        return replace(job, pictures=pictures)

    def _objection(
        self, job: Job, result: JobResult, keys: Sequence[str], policy: Policy
    ) -> Problem | None:
        """Why the images at `keys` must be withheld, if they must. Raises Uninspected."""
        changed = policy.scope_version > result.erasure.policy_version
        grown = changed and not result.extent.covers(policy, job.tenant)
        # Read this before resolving the prompt: the embedder may finish loading in between.
        undescribed = grown and policy.scope.resolver.descriptions_error
        if not result.coverage.holds(job.params, job.tenant, policy):
            needed = subset_of(job.params, job.tenant, policy)
            return _refusal([member.concept for member in needed.refused]) or WITHHELD
        wanted = []
        if undescribed and any(c.descriptions for c in result.extent.added(policy, job.tenant)):
            wanted += [Inspection("prompt", job.id, job.tenant)]
        if grown and any(worker.enforces for worker in self.registry.expected_inspectors()):
            wanted += [Inspection("picture", key, job.tenant) for key in keys]
        for findings in self.inspections.findings(wanted, policy) if wanted else ():
            if invoked := policy.guarded_among(job.tenant, findings.unerased):
                return _refusal(invoked) or WITHHELD
            if shown := policy.guarded_among(job.tenant, findings.hits):
                names = quoted([concept.name for concept in shown])
                message = f"A takedown now covers {names}, which this job's images show."
                blocked = replace(WITHHELD, message=f"{message} Send it as a new request.")
                return _refusal(shown) or blocked
        return None


def _refusal(concepts: Sequence[Concept]) -> Problem | None:
    """A `concept_refused` error, if a notice refuses any of the concepts instead of erasing it."""
    names = [concept.name for concept in concepts if concept.action == "refuse"]
    return Problem.of(ConceptRefused(names, "A takedown now covers")) if names else None
