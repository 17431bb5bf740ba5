"""What a generating worker can serve. It is all that the API knows about models."""

from dataclasses import dataclass

from dyme.concepts.resolution import Resolution
from dyme.erasure.composition import Composition
from dyme.erasure.selection import Erasure, erasure_for
from dyme.models.options import Weights
from dyme.request import ModelFacts
from dyme_service.policy.snapshot import Policy
from dyme_service.settings import GuardMode


@dataclass(frozen=True)
class WorkerCapabilities:
    """One worker's model, its default composition, and the name of its judge if it has one."""

    facts: ModelFacts
    composition: Composition
    judge: str | None
    guard: GuardMode
    weights: Weights = "auto"

    def erasure(
        self, subset: Resolution, policy: Policy, composition: Composition | None
    ) -> Erasure:
        """The adapters with which this worker would erase `subset`. Raises ConceptBlocked."""
        release = policy.release(self.facts.fingerprint)
        composition = composition or self.composition
        return erasure_for(subset, release, composition, any_composition=self.judge is None)
