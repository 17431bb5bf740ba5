"""Each concept's status on the served model: what a request that names it gets, and why."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal, NamedTuple

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.eligibility import Eligibility, eligibility
from dyme.request import is_upstream
from dyme_adapters.release import Entry, Release, fullest
from dyme_service.policy.names import Names
from dyme_service.policy.notices.notice import NoticeRecord
from dyme_service.policy.notices.preview import Preview
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.history import Served
from dyme_service.releases.holds import ROLLBACK, Holds
from dyme_service.releases.incremental import IncrementalFilter
from dyme_service.releases.repository import reusable

State = Literal["scheduled", "blocked", "erased", "filtered", "refused", "lifted"]
MOST_BLOCKING = 5


class ServingMode(NamedTuple):
    """The settings of a worker that decide which adapters it may serve."""

    composition: str
    judged: bool
    filters: bool = False
    """Whether it draws through an upstream, and so needs none."""

    @classmethod
    def of(cls, model: Served) -> "ServingMode":
        """The mode of a model's newest worker. Before the first, any adapter is accepted."""
        return cls(model.composition or "additive", model.judged, is_upstream(model.fingerprint))

    def eligibility(self, entry: Entry | None, concept: Concept) -> Eligibility:
        return eligibility(entry, concept, self.composition, judged=self.judged)

    def unservable(self, listed: Mapping[str, Concept], release: Release) -> Iterator[Concept]:
        for id, concept in () if self.filters else listed.items():
            if not self.eligibility(release.entries.get(id), concept).servable:
                yield concept


@dataclass(frozen=True)
class ConceptStatus:
    """One concept's state, with its adapter or the reason that it has none."""

    concept: Concept
    state: State
    adapter: Entry | None
    """The published adapter, with its verification."""
    problem: str | None
    """Why the concept has no adapter, or no better one. A retry clears it."""
    blocked_by: Sequence[Concept] = ()
    """For a blocked concept, the first few `match: always` concepts that have no adapter yet."""


@dataclass(frozen=True)
class ListSummary:
    """How far a list has come, from blocked to erased."""

    concepts: Counter[str]
    """Unit concepts, by state."""
    groups: Counter[str]
    """Brands and series, whose own names are erased too, by state."""
    stuck: frozenset[str]
    """The ids of the nodes that wait for a retry."""

    @property
    def counts(self) -> dict[str, int]:
        """How many unit concepts are in each state that a live notice's can have."""
        usual = {state: self.concepts[state] for state in ("scheduled", "blocked", "erased")}
        rare = (state for state in ("filtered", "refused") if self.concepts[state])
        return usual | {state: self.concepts[state] for state in rare}

    @property
    def settled(self) -> int:
        """The unit concepts that wait for nothing."""
        return sum(self.concepts[state] for state in ("erased", "filtered", "refused"))

    @property
    def blocked(self) -> int:
        return self.concepts["blocked"] + self.groups["blocked"]


@dataclass(frozen=True)
class ConceptStatuses:
    """Every concept's status under one policy version."""

    policy: Policy
    release: Release
    holds: Holds
    modes: Mapping[ServingMode, IncrementalFilter]
    """The modes of the served model's workers, each with a filter for what it cannot serve."""

    @property
    def handled(self) -> Literal["erased", "filtered"]:
        """The state of a concept that pictures are drawn without."""
        return "filtered" if is_upstream(self.release.fingerprint) else "erased"

    @property
    def calibrated(self) -> Release | None:
        """The release whose calibrations the judge uses. With no model, it is the fullest."""
        return self.release if self.release.fingerprint else fullest(self.policy.releases.values())

    def state(self, concept: Concept) -> State:
        """What a prompt that names a node gets, under whichever id the name is in force."""
        in_force, scheduled = self.policy.hierarchy, self.policy.scope.scheduled
        if concept.id in in_force:
            return self._in_force({concept.id})
        waits = concept.id in scheduled
        if named := in_force.namesakes(concept) if waits else self._names.meant(concept.name):
            return self._in_force({each.id for each in named})
        return "scheduled" if waits or scheduled.namesakes(concept) else "lifted"

    def of(self, concept: Concept) -> ConceptStatus:
        adapter = self.release.entries.get(concept.id)
        state = self.state(concept)
        blocked_by = self.blocking_all if state == "blocked" else ()
        return ConceptStatus(concept, state, adapter, self._problem(concept), blocked_by)

    @cached_property
    def blocking_all(self) -> list[Concept]:
        """The first few concepts that every request invokes and that cannot be erased yet."""
        lacking = [[c for c in self.policy.scope.always if c.id in ids] for ids in self._unservable]
        return min(lacking, key=len, default=[])[:MOST_BLOCKING]

    def after(self, preview: Preview) -> "ConceptStatuses":
        """The statuses as an upload would leave them."""
        if preview.notice.repeated:
            return self
        release = self.release.merge(reusable(self.release, preview.notice.hierarchy, self.holds))
        return replace(self, policy=preview.effect.after, release=release)

    def interrupted(self, after: "ConceptStatuses", listed: Hierarchy) -> list[Concept]:
        """The listed nodes that are erased now, and would be blocked until they are trained."""
        blocked = (listed[id] for id in listed if id in after._blocked)
        return [concept for concept in blocked if self.state(concept) == "erased"]

    def summary(self, listed: Hierarchy) -> ListSummary:
        elsewhere = listed.keys() - (listed.keys() & self.policy.hierarchy.keys())
        states = {id: self.state(listed[id]) for id in elsewhere}

        def count(ids: Set[str]) -> Counter[str]:
            found = Counter[str](states[id] for id in elsewhere & ids)
            found += Counter(blocked=len(ids & self._blocked), refused=len(ids & self._refused))
            return found + Counter[str]({self.handled: len(ids) - found.total()})

        groups = count(listed.groups)
        stuck = frozenset(id for id in listed.keys() & self._troubled if self._problem(listed[id]))
        return ListSummary(count(listed.keys()) - groups, groups, stuck)

    def progress(self, notice: NoticeRecord) -> ListSummary | None:
        """A notice's summary, unless it has ended."""
        live = self.policy.scope.by_id.get(notice.id)
        return self.summary(live.hierarchy) if live else None

    def _in_force(self, ids: set[str]) -> State:
        if ids & self._refused:
            return "refused"
        return "blocked" if ids & self._blocked else self.handled

    @cached_property
    def _refused(self) -> set[str]:
        """The nodes in force whose names invoke one that is refused."""
        return self.policy.hierarchy.with_ancestors(self.policy.hierarchy.refused)

    @cached_property
    def _names(self) -> Names:
        return Names(self.policy.hierarchy)

    @cached_property
    def _unservable(self) -> list[frozenset[str]]:
        """For each mode, the nodes that have no adapter which it may serve."""
        listed = self.policy.scope.upcoming
        return [find(listed, self.release) - listed.refused for find in self.modes.values()]

    @cached_property
    def _troubled(self) -> set[str]:
        """The only nodes that can have a problem."""
        unfit = (self.release.entries.keys() & ids for ids in self._unservable)
        return set(self.holds).union(self.release.rejected, *unfit)

    @cached_property
    def _blocked(self) -> Set[str]:
        """The nodes in force that no mode can erase, together with all that their names invoke."""
        listed, always = self.policy.hierarchy, {c.id for c in self.policy.scope.always}
        scheduled = self.policy.scope.scheduled.keys()
        later = scheduled - (scheduled & listed.keys())
        usable = (ids for ids in self._unservable if not always & ids)
        blocked = [listed.with_ancestors(ids - later) for ids in usable]
        found = reduce(set.intersection, blocked) if blocked else listed.keys()
        return found - self._refused if self._refused else found

    def _problem(self, concept: Concept) -> str | None:
        if concept.id in self.policy.scope.upcoming.refused:
            return None
        held, published = self.holds.get(concept.id, {}), self.release.entries.get(concept.id)
        if ROLLBACK in held:
            return held[ROLLBACK].reason
        for recipe, hold in held.items():
            if published is None or recipe != "instant":
                return f"Training with the {recipe} recipe failed: {hold.reason}"
        if rejected := self.release.rejected.get(concept.id):
            reason = rejected.verification.reason
            return f"The {rejected.recipe} adapter failed verification: {reason}"
        if published and not any(m.eligibility(published, concept).servable for m in self.modes):
            found = next(iter(self.modes)).eligibility(published, concept)
            if found.status != "renamed":  # Training mends that by itself.
                return found.reason.capitalize()
        return None
