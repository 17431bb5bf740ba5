"""Where each concept stands, on the model that is being served."""

from dataclasses import dataclass
from typing import Literal

from dyme.concepts.concept import Concept
from dyme_adapters.release import Entry, Release
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.holds import ROLLBACK, Holds

State = Literal["scheduled", "blocked", "erased", "lifted"]


@dataclass(frozen=True)
class ConceptStatus:
    concept: Concept
    state: State
    adapter: Entry | None
    """The published one, with its verification."""
    problem: str | None
    """Why it has no adapter, or no better one. A retry clears it."""


@dataclass(frozen=True)
class ConceptStatuses:
    policy: Policy
    release: Release
    composition: str | None
    holds: Holds

    def state(self, id: str) -> State:
        if id in self.policy.hierarchy:
            return "erased" if self.can_erase(self.policy.hierarchy[id]) else "blocked"
        return "scheduled" if id in self.policy.scope.upcoming else "lifted"

    def can_erase(self, concept: Concept) -> bool:
        entry = self.release.entries.get(concept.id)
        return (
            entry is not None
            and acts_on(entry, concept)
            and self.composition in (None, *entry.verification.compositions)
        )

    def of(self, concept: Concept) -> ConceptStatus:
        id = concept.id
        return ConceptStatus(
            concept, self.state(id), self.release.entries.get(id), self._problem(id)
        )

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
        if published and self.composition not in (None, *published.verification.compositions):
            return f"Its adapter has not passed verification under {self.composition}."
        return None


def acts_on(entry: Entry, concept: Concept) -> bool:
    """An id can outlive a spelling, and an adapter knows only the one that it was trained on."""
    return entry.name.lower() == concept.name.lower()
