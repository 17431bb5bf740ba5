"""What a generating worker can serve. It is all that the API knows about models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dyme.concepts.resolution import Resolution
from dyme.erasure.composition import Composition
from dyme.generator import Rules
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

    def rules(
        self,
        policy: Policy,
        resolve: Callable[[str, Sequence[str]], Resolution],
        composition: Composition | None,
    ) -> Rules:
        """What this worker draws under: its model's release or, for an upstream, filtering."""
        release = None if self.facts.is_upstream else policy.release(self.facts.fingerprint)
        composition = composition or self.composition
        return Rules(policy.hierarchy, resolve, release, composition, judged=self.judge is not None)

    def require_able(
        self, subset: Resolution, policy: Policy, composition: Composition | None
    ) -> None:
        """Raise ConceptBlocked unless this worker can draw a prompt without `subset`."""
        self.rules(policy, lambda prompt, flagged: subset, composition).erasure(subset)
