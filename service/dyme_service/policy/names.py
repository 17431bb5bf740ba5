"""What a name invokes under a hierarchy, whichever notice lists it and under whichever id."""

from collections.abc import Iterable, Set

from dyme.concepts.concept import Concept, is_within, slug
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolution import NAMED
from dyme.concepts.resolver import Resolver

MAX_RESOLVED_NAMES = 2000
"""How many names one `Names` reads as prompts. It only looks the rest up, which is far faster."""


class Names:
    """Answers one request's questions about names, for as many as a long list has."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self._resolver: Resolver | None = None
        self._resolved: dict[str, tuple[Concept, ...]] = {}

    def invoked(self, name: str) -> tuple[Concept, ...]:
        """The nodes that a prompt of just these words names."""
        listed = self.hierarchy.find(name)
        return tuple(c for c in listed if not needs_context(c, name)) or self._resolve(name)

    def meant(self, name: str) -> tuple[Concept, ...]:
        """The nodes that these words name, alone or else beside a relative's name."""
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
    """By id, the other listings of these names. A licence is for a node, so does not free them."""
    others = (other for concept in concepts for other in listed.namesakes(concept))
    return {other.id: other for other in others if not is_within(other.id, licensed)}


def needs_context(concept: Concept, name: str) -> bool:
    """Whether a concept is listed so that this name of it may not count alone."""
    narrowing = (*concept.context_aliases, *concept.exceptions)
    return concept.match == "context" or slug(name) in map(slug, narrowing)
