"""Listed names that will match prompts which do not mean them."""

from dataclasses import dataclass

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists.advice import too_wide


@dataclass(frozen=True)
class Risk:
    """One name of a concept, why it may match too much, and what to do about it."""

    concept: str
    name: str
    reason: str


def risks(hierarchy: Hierarchy) -> tuple[Risk, ...]:
    found = []
    for concept in hierarchy.values():
        if concept.match == "always":
            found.append(Risk(concept.id, concept.name, "It is erased from every request."))
        for name, advice in too_wide(concept, hierarchy, initials=True):
            found.append(Risk(concept.id, name, f"It {advice}"))
    return tuple(found)
