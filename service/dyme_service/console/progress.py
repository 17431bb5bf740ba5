"""How far a list has come, from blocked to erased."""

from collections import Counter
from dataclasses import dataclass

from dyme.concepts.hierarchy import Hierarchy
from dyme_service.releases.status import ConceptStatuses


@dataclass(frozen=True)
class Progress:
    concepts: Counter[str]
    """Unit concepts, by state."""
    groups: Counter[str]
    """The brands and series above them, whose own names are erased too."""
    stuck: frozenset[str]
    """The ids of those that wait for a retry."""

    @classmethod
    def of(cls, listed: Hierarchy, states: ConceptStatuses) -> "Progress":
        state = {id: states.state(id) for id in listed}
        concepts = Counter[str](state[leaf.id] for leaf in listed.leaves)
        groups = Counter[str](state.values()) - concepts
        unusable = (id for id in listed if id in states.release.entries and state[id] == "blocked")
        troubled = (listed.get(id) for id in (*states.holds, *states.release.rejected, *unusable))
        stuck = frozenset(c.id for c in troubled if c and states.of(c).problem)
        return cls(concepts, groups, stuck)

    @property
    def blocked(self) -> int:
        return self.concepts["blocked"] + self.groups["blocked"]
