"""How far a worker has indexed and embedded the lists, and so whether a check would wait for it."""

from dataclasses import dataclass, field

from dyme.concepts.concept import Concept
from dyme_service.auth.actor import TRIAL_TENANT
from dyme_service.jobs.coverage import PolicyExtent
from dyme_service.policy.snapshot import Policy

LONG = 200
"""The fewest new names that make a worker unready at once. Fewer add little to a job's time."""


@dataclass(frozen=True)
class Preparation:
    """A worker reports this in its heartbeat, and any process can compare it with a policy."""

    extent: PolicyExtent = field(default_factory=PolicyExtent)
    slow: bool = True
    """Whether even one new name would keep a job waiting, as when a worker has just started."""

    def lacking(self, policy: Policy) -> list[Concept]:
        """The listed concepts that the worker has yet to prepare for."""
        return [*self.extent.added(policy, TRIAL_TENANT)]  # That tenant has no licences.

    def delay(self, policy: Policy) -> str | None:
        """Why a job or a check would wait for the worker, if it would."""
        new = self.lacking(policy)
        if new and (self.slow or len(new) >= LONG or any(concept.pictures for concept in new)):
            names = "1 new name" if len(new) == 1 else f"{len(new):,} new names"
            return f"Jobs and checks wait while the worker prepares for {names}."
        return None
