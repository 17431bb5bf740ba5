"""Each concept's status on the served model: what a request that names it gets, and why."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.eligibility import Eligibility, eligibility
from dyme_adapters.release import Entry, Release
from dyme_service.policy.notices.preview import Preview
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.holds import ROLLBACK, Holds

State = Literal["scheduled", "blocked", "erased", "lifted"]


class ServingMode(NamedTuple):
    """The two settings of a worker that decide which adapters it may serve."""

    composition: str
    judged: bool

    def eligibility(self, entry: Entry | None, concept: Concept) -> Eligibility:
        return eligibility(entry, concept, self.composition, judged=self.judged)


@dataclass(frozen=True)
class ConceptStatus:
    """One concept's state, with its adapter or the reason that it has none."""

    concept: Concept
    state: State
    adapter: Entry | None
    """The published adapter, with its verification."""
    problem: str | None
    """Why it has no adapter, or no better one. A retry clears it."""


@dataclass(frozen=True)
class ListSummary:
    """How far a list has come, from blocked to erased."""

    concepts: Counter[str]
    """Unit concepts, by state."""
    groups: Counter[str]
    """The brands and series above them, whose own names are erased too."""
    stuck: frozenset[str]
    """The ids of the nodes that wait for a retry."""

    @property
    def blocked(self) -> int:
        return self.concepts["blocked"] + self.groups["blocked"]


@dataclass(frozen=True)
class ConceptStatuses:
    """Every concept's status under one policy version."""

    policy: Policy
    release: Release
    holds: Holds
    modes: Sequence[ServingMode]
    """The modes of the served model's workers. A request is accepted if any can erase it."""

    def state(self, id: str) -> State:
        """A node's state. Its name invokes all under it, so it is erased only once all that is."""
        if id in self.policy.hierarchy:
            return self._in_force(self.policy.hierarchy.under(id))
        return "scheduled" if id in self.policy.scope.upcoming else "lifted"

    def of(self, concept: Concept) -> ConceptStatus:
        adapter = self.release.entries.get(concept.id)
        return ConceptStatus(concept, self.state(concept.id), adapter, self._problem(concept))

    def after_upload(self, preview: Preview) -> list[ConceptStatus]:
        """A list's unit concepts, each in the state that its upload would leave it in."""

        def state(concept: Concept) -> State:
            if concept.id in self.policy.hierarchy:
                return self.state(concept.id)
            return "scheduled" if preview.scheduled else self._in_force([concept])

        return [replace(self.of(concept), state=state(concept)) for concept in preview.concepts]

    def summary(self, listed: Hierarchy) -> ListSummary:
        state = {id: self.state(id) for id in listed}
        concepts = Counter[str](state[leaf.id] for leaf in listed.leaves)
        stuck = frozenset(id for id, concept in listed.items() if self._problem(concept))
        return ListSummary(concepts, Counter[str](state.values()) - concepts, stuck)

    def servable(self, entry: Entry | None, concept: Concept) -> bool:
        return any(mode.eligibility(entry, concept).servable for mode in self.modes)

    def _in_force(self, subset: Sequence[Concept]) -> State:
        erased = any(self._erases(mode, subset) for mode in self._modes_that_answer)
        return "erased" if erased else "blocked"

    @cached_property
    def _modes_that_answer(self) -> list[ServingMode]:
        """The modes that can erase the concepts which every request invokes."""
        return [mode for mode in self.modes if self._erases(mode, self.policy.scope.always)]

    def _erases(self, mode: ServingMode, subset: Iterable[Concept]) -> bool:
        return all(mode.eligibility(self.release.entries.get(c.id), c).servable for c in subset)

    def _problem(self, concept: Concept) -> str | None:
        held, published = self.holds.get(concept.id, {}), self.release.entries.get(concept.id)
        if ROLLBACK in held:
            return held[ROLLBACK].reason
        for recipe, hold in held.items():
            if published is None or recipe != "instant":
                return f"Training with the {recipe} recipe failed: {hold.reason}"
        if rejected := self.release.rejected.get(concept.id):
            reason = rejected.verification.reason
            return f"The {rejected.recipe} adapter failed verification: {reason}"
        if published and not self.servable(published, concept):
            found = self.modes[0].eligibility(published, concept)
            if found.status != "renamed":  # Training mends that by itself.
                return found.reason.capitalize()
        return None
