"""A tree of concepts of any depth. Its leaves are the paper's unit concepts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from dyme.concepts.concept import Concept, slug, unite


class Hierarchy(Mapping[str, Concept]):
    """Every node by id, parents before their children. Immutable.

    Listings of one concept are united, oldest first, and missing ancestors are filled in.
    """

    def __init__(self, concepts: Iterable[Concept] = ()) -> None:
        listed = {id: unite(listings) for id, listings in _by_id(concepts).items()}
        self._notices: tuple[Hierarchy, ...] = ()
        self._nodes: dict[str, Concept] = {}
        self._children: dict[str, list[Concept]] = {}
        for concept in listed.values():
            self._place(concept, listed)

    def _place(self, concept: Concept, listed: Mapping[str, Concept]) -> None:
        if concept.id in self._nodes:
            return
        if parent := concept.parent:
            if parent not in self._nodes:
                implied = Concept(concept.path[:-1], kind=concept.kind)
                self._place(listed.get(parent, implied), listed)
            if (path := (*self._nodes[parent].path, concept.name)) != concept.path:
                concept = replace(concept, path=path)
            self._children.setdefault(parent, []).append(concept)
        self._nodes[concept.id] = concept

    @classmethod
    def merge(cls, oldest_first: Iterable["Hierarchy"]) -> "Hierarchy":
        """All that several notices list. Where they differ, what protects more wins."""
        notices = tuple(notice for hierarchy in oldest_first for notice in hierarchy.notices)
        if len(notices) == 1:
            return notices[0]
        listed = _by_id(concept for notice in notices for concept in notice.values())
        merged = cls(map(_unite_notices, listed.values()))
        merged._notices = notices
        return merged

    @property
    def notices(self) -> tuple["Hierarchy", ...]:
        """The lists that were merged into this one. The resolver keeps their names apart."""
        return self._notices or (self,)

    def __getitem__(self, id: str) -> Concept:
        return self._nodes[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __repr__(self) -> str:
        return f"<Hierarchy of {len(self)} nodes, {len(self.leaves)} leaves>"

    @cached_property
    def leaves(self) -> tuple[Concept, ...]:
        return tuple(node for id, node in self._nodes.items() if id not in self._children)

    @cached_property
    def roots(self) -> tuple[Concept, ...]:
        return tuple(node for node in self._nodes.values() if len(node.path) == 1)

    def is_leaf(self, id: str) -> bool:
        return id in self._nodes and id not in self._children

    def children(self, id: str) -> tuple[Concept, ...]:
        return tuple(self._children.get(id, ()))

    def ancestors(self, id: str) -> tuple[Concept, ...]:
        """The nodes above, root first."""
        parent = self[id].parent
        return (*self.ancestors(parent), self[parent]) if parent else ()

    def under(self, id: str) -> tuple[Concept, ...]:
        """The node and everything below it, depth first."""
        found, waiting = [], [self[id]]
        while waiting:
            found.append(waiting.pop())
            waiting.extend(reversed(self._children.get(found[-1].id, ())))
        return tuple(found)

    def find(self, name: str) -> tuple[Concept, ...]:
        """The nodes that have this id, name or alias, whatever its case and punctuation."""
        exact = [self._nodes[name]] if name in self._nodes else []
        if exact and "/" in name:
            return tuple(exact)
        return tuple(dict.fromkeys(exact + self._by_name.get(slug(name), [])))

    @cached_property
    def _by_name(self) -> dict[str, list[Concept]]:
        named = defaultdict(list)
        for node in self._nodes.values():
            for key in (node.id.rpartition("/")[2], *map(slug, node.aliases)):
                named[key].append(node)
        return dict(named)

    def to_records(self) -> list[dict[str, Any]]:
        """Plain JSON, a record for each node of each notice."""
        return [
            node.record() | ({"notice": number} if number else {})
            for number, notice in enumerate(self.notices)
            for node in notice.values()
        ]

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> "Hierarchy":
        notices = defaultdict(list)
        for record in records:
            fields: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in record.items()
            }
            notice = fields.pop("notice", 0)
            notices[notice].append(Concept(**fields))
        return cls.merge(map(cls, notices.values()))


def _by_id(concepts: Iterable[Concept]) -> dict[str, list[Concept]]:
    listings = defaultdict(list)
    for concept in concepts:
        listings[concept.id].append(concept)
    return listings


def _unite_notices(listings: Sequence[Concept]) -> Concept:
    """One concept from each notice's listing of it, with only the exceptions that all make."""
    united = unite(listings)
    if not united.exceptions:
        return united
    agreed = set.intersection(*({phrase.lower() for phrase in c.exceptions} for c in listings))
    return replace(
        united, exceptions=tuple(p for p in listings[0].exceptions if p.lower() in agreed)
    )
