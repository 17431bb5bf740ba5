"""Whether a job's stored images may leave under a policy that has changed since they were made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dyme.concepts.concept import Concept
from dyme.errors import ConceptRefused, quoted
from dyme_service.jobs.coverage import subset_of
from dyme_service.jobs.extent import PolicyExtent
from dyme_service.jobs.inspection.findings import Inspection
from dyme_service.jobs.inspection.queue import InspectionQueue
from dyme_service.jobs.inspection.registry import InspectionRegistry
from dyme_service.jobs.job import Job, JobResult
from dyme_service.jobs.problem import WITHHELD, Problem
from dyme_service.policy.snapshot import Policy


@dataclass(frozen=True)
class Clearance:
    """Reads the prompt here, and has a worker look at the pictures once the policy has grown."""

    queue: InspectionQueue
    registry: InspectionRegistry

    def objection(
        self, job: Job, result: JobResult, keys: Sequence[str], policy: Policy
    ) -> Problem | None:
        """Why the images at `keys` must be withheld, if they must. Raises Uninspected."""
        cleared_under = result.extent or PolicyExtent()
        changed = policy.scope_version > result.erasure.policy_version
        grown = changed and not cleared_under.covers(policy, job.tenant)
        # Read before the prompt is: the embedder may finish loading in between.
        undescribed = grown and policy.scope.resolver.descriptions_error
        if not result.coverage.holds(job.params, job.tenant, policy):
            needed = subset_of(job.params, job.tenant, policy)
            return _refusal([member.concept for member in needed.refused]) or WITHHELD
        wanted = []
        if undescribed and any(c.descriptions for c in cleared_under.added(policy, job.tenant)):
            wanted += [Inspection("prompt", job.id, job.tenant)]
        if grown and any(worker.enforces for worker in self.registry.expected()):
            wanted += [Inspection("picture", key, job.tenant) for key in keys]
        for findings in self.queue.findings(wanted, policy) if wanted else ():
            if invoked := policy.guarded_among(job.tenant, findings.unerased):
                return _refusal(invoked) or WITHHELD
            if shown := policy.guarded_among(job.tenant, findings.hits):
                names = quoted([concept.name for concept in shown])
                message = f"A takedown now covers {names}, which this job's images show."
                blocked = replace(WITHHELD, message=f"{message} Send it as a new request.")
                return _refusal(shown) or blocked
        return None


def _refusal(concepts: Sequence[Concept]) -> Problem | None:
    """The final answer, if any of these is refused: sending the request again would not help."""
    names = [concept.name for concept in concepts if concept.action == "refuse"]
    return Problem.of(ConceptRefused(names, "A takedown now covers")) if names else None
