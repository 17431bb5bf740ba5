"""Where each concept stands, on the model that is being served."""

from dataclasses import dataclass
from typing import Literal

from dyme.concepts.concept import Concept
from dyme_adapters.release import Entry, Release
from dyme_service.policy.holds import ROLLBACK, Holds
from dyme_service.policy.policy import Policy

State = Literal["scheduled", "blocked", "erased", "lifted"]


@dataclass(frozen=True)
class Standing:
    concept: Concept
    state: State
    adapter: Entry | None
    """The published one, with its verification."""
    problem: str | None
    """Why it has no adapter, or no better one. A retry clears it."""


@dataclass(frozen=True)
class States:
    policy: Policy
    release: Release
    holds: Holds

    def state(self, id: str) -> State:
        if id in self.policy.hierarchy:
            return "erased" if id in self.release.entries else "blocked"
        return "scheduled" if id in self.policy.scope.upcoming else "lifted"

    def of(self, concept: Concept) -> Standing:
        id = concept.id
        return Standing(concept, self.state(id), self.release.entries.get(id), self._problem(id))

    def _problem(self, id: str) -> str | None:
        held, published = self.holds.get(id, {}), self.release.entries.get(id)
        if ROLLBACK in held:
            return held[ROLLBACK].reason
        for recipe, hold in held.items():
            if published is None or recipe != "instant":
                return f"Training with the {recipe} recipe failed: {hold.reason}"
        if rejected := self.release.rejected.get(id):
            reason = rejected.verification.reason
            return f"The {rejected.recipe} adapter failed verification: {reason}"
        return None
