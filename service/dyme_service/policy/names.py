"""Finds which listed concepts a bare name matches, whatever notice or id they are listed under."""

from collections.abc import Iterable, Set

from dyme.concepts.concept import Concept, is_within, slug
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolution import NAMED
from dyme.concepts.resolver import Resolver

MAX_RESOLVED_NAMES = 2000
"""A `Names` passes at most this many names to the slow resolver, and only looks up the rest."""


class Names:
    """A cached lookup from a name to the concepts in one hierarchy that it matches."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self._resolver: Resolver | None = None
        self._resolved: dict[str, tuple[Concept, ...]] = {}

    def invoked(self, name: str) -> tuple[Concept, ...]:
        """Return the concepts that a prompt of only this name would match."""
        listed = self.hierarchy.find(name)
        return tuple(c for c in listed if not needs_context(c, name)) or self._resolve(name)

    def meant(self, name: str) -> tuple[Concept, ...]:
        """Return the concepts that this name matches, alone or beside a related concept's name."""
        return self.invoked(name) or tuple(
            c for c in self.hierarchy.find(name) if c.parent or not self.hierarchy.is_leaf(c.id)
        )

    def _resolve(self, name: str) -> tuple[Concept, ...]:
        if (
            self.hierarchy
            and name not in self._resolved
            and len(self._resolved) < MAX_RESOLVED_NAMES
        ):
            self._resolver = self._resolver or Resolver(self.hierarchy, by_name_only=True)
            members = self._resolver.resolve(name).members
            self._resolved[name] = tuple(m.concept for m in members if m.reason in NAMED)
        return self._resolved.get(name, ())


def unlicensed_namesakes(
    concepts: Iterable[Concept], listed: Hierarchy, licensed: Set[str]
) -> dict[str, Concept]:
    """Find by id the other listed concepts that share these concepts' names and are unlicensed."""
    others = (other for concept in concepts for other in listed.namesakes(concept))
    return {other.id: other for other in others if not is_within(other.id, licensed)}


def needs_context(concept: Concept, name: str) -> bool:
    """Whether this name of a concept matches only beside a related name, or is excepted."""
    narrowing = (*concept.context_aliases, *concept.exceptions)
    return concept.match == "context" or slug(name) in map(slug, narrowing)
