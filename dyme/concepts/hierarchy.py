"""A tree of concepts of any depth. Its leaves are the paper's unit concepts."""

import threading
from collections import defaultdict
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar, cast

from dyme.concepts.concept import Concept, slug, unite, unite_notices
from dyme.concepts.multimap import MultiMap

T = TypeVar("T")


class Hierarchy(Mapping[str, Concept]):
    """Every node by id, parents before their children. Immutable.

    Listings of one concept are united, oldest first, and missing ancestors are filled in.
    """

    def __init__(self, concepts: Iterable[Concept] = ()) -> None:
        self._notices: tuple[Hierarchy, ...] = ()
        self._nodes: dict[str, Concept] = {}
        self._children: dict[str, list[str]] = {}
        self._derived: dict[object, object] = {}
        self._deriving: dict[object, threading.Lock] = {}
        listed: dict[str, Concept] = {}
        repeated: dict[str, list[Concept]] = {}
        for concept in concepts:
            if (first := listed.setdefault(concept.id, concept)) is not concept:
                repeated.setdefault(concept.id, [first]).append(concept)
        listed |= {id: unite(listings) for id, listings in repeated.items()}
        for concept in listed.values():
            self._place(concept, listed)

    def _place(self, concept: Concept, listed: Mapping[str, Concept]) -> None:
        if concept.id in self._nodes:
            return
        if parent := concept.parent:
            if parent not in self._nodes:
                implied = Concept(concept.path[:-1], kind=concept.kind)
                self._place(listed.get(parent, implied), listed)
            self._children.setdefault(parent, []).append(concept.id)
        self._put(concept)

    def _put(self, concept: Concept) -> None:
        """Store a node, with its ancestors' names spelt as they are here, and their refusal."""
        parent = self._nodes.get(concept.parent)
        if parent and parent.path != concept.path[:-1]:
            concept = concept.at((*parent.path, concept.name))
        if parent and parent.action == "refuse":
            concept = replace(concept, action="refuse")
        self._nodes[concept.id] = concept

    @classmethod
    def merge(
        cls, oldest_first: Iterable["Hierarchy"], earlier: "Hierarchy | None" = None
    ) -> "Hierarchy":
        """All that several notices list. Where they differ, what protects more wins.

        `earlier` is a merge of many of the same notices, in the same order. Only the nodes of
        those that have come or gone are then united again, and the rest are copied.
        """
        notices = {id(notice): notice for each in oldest_first for notice in each.notices}
        if len(notices) < 2:
            return next(iter(notices.values()), cls())
        earlier = earlier or max(notices.values(), key=len)
        had = {id(notice): notice for notice in earlier.notices}
        changed: dict[str, Concept] = {}
        for key, notice in (had | notices).items():
            if (key in had) != (key in notices):
                changed |= notice._nodes
        merged = cls._overlaid([*notices.values(), earlier])
        merged._notices = tuple(notices.values())
        altered = merged._unite(changed.keys())
        merged._unite({node.id: node for id in altered for node in merged.walk(id)}.keys())
        return merged

    @classmethod
    def _overlaid(cls, layers: Iterable["Hierarchy"]) -> "Hierarchy":
        """Each node where the first layer to list it has it, and as the last gives it."""
        overlaid = cls()
        for layer in layers:
            overlaid._nodes |= layer._nodes
            overlaid._children |= layer._children
        return overlaid

    def _unite(self, ids: KeysView[str]) -> list[str]:
        """Work these nodes out afresh, parents first. Returns those that hand a change down."""
        listers, altered = defaultdict(list), []
        for notice in self._notices:
            for id in notice.keys() & ids:
                listers[id].append(notice)
        for id in ids:
            self._children.pop(id, None)
            if id not in listers:
                del self._nodes[id]
                continue
            old = self._nodes[id]
            self._put(unite_notices([notice[id] for notice in listers[id]]))
            self._adopt_children(id, listers[id])
            if _handed_down(self._nodes[id]) != _handed_down(old):
                altered.append(id)
        return altered

    def _adopt_children(self, id: str, listers: Iterable["Hierarchy"]) -> None:
        if broods := [each._children[id] for each in listers if id in each._children]:
            self._children[id] = list(dict.fromkeys(chain(*broods)))

    def extended(self, other: "Hierarchy") -> "Hierarchy":
        """These nodes as they are, and after them those that only `other` has."""
        both = self._overlaid([self, other, self])
        both._notices = self.notices + other.notices
        for id in self._children.keys() & other._children.keys():
            both._adopt_children(id, (self, other))
        return both

    @property
    def notices(self) -> tuple["Hierarchy", ...]:
        """The lists that were merged into this one. The resolver keeps their names apart."""
        return self._notices or (self,)

    def derived(self, make: Callable[["Hierarchy"], T]) -> T:
        """What `make` gives for this hierarchy. It is made once, and freed with the hierarchy."""
        with self._deriving.setdefault(make, threading.Lock()):
            if make not in self._derived:
                self._derived[make] = make(self)
        return cast(T, self._derived[make])

    def __getitem__(self, id: str) -> Concept:
        return self._nodes[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    # Mapping's own versions of the next four call back into Python for every node.
    def __contains__(self, id: object) -> bool:
        return id in self._nodes

    def keys(self) -> KeysView[str]:
        return self._nodes.keys()

    def values(self) -> ValuesView[Concept]:
        return self._nodes.values()

    def items(self) -> ItemsView[str, Concept]:
        return self._nodes.items()

    def __repr__(self) -> str:
        return f"<Hierarchy of {len(self)} nodes, {len(self.leaves)} leaves>"

    @cached_property
    def leaves(self) -> tuple[Concept, ...]:
        return tuple(node for id, node in self._nodes.items() if id not in self._children)

    @cached_property
    def roots(self) -> tuple[Concept, ...]:
        return tuple(node for node in self._nodes.values() if len(node.path) == 1)

    @cached_property
    def always(self) -> tuple[Concept, ...]:
        """The nodes whose match is `always`."""
        if not self._notices:
            return tuple(node for node in self.values() if node.match == "always")
        ids = dict.fromkeys(node.id for notice in self._notices for node in notice.always)
        return tuple(self[id] for id in ids)

    @cached_property
    def described(self) -> tuple[Concept, ...]:
        """Each notice's own listings that have descriptions."""
        if not self._notices:
            return tuple(node for node in self.values() if node.descriptions)
        return tuple(chain(*(notice.described for notice in self._notices)))

    @cached_property
    def has_pictures(self) -> bool:
        if not self._notices:
            return any(node.pictures for node in self.values())
        return any(notice.has_pictures for notice in self._notices)

    @property
    def groups(self) -> KeysView[str]:
        """The ids of the brands and series: the nodes that are not leaves."""
        return self._children.keys()

    @cached_property
    def guarded(self) -> tuple[Concept, ...]:
        """What a picture is searched for: each notice's leaves, and whatever has pictures."""
        leaves = {id for n in self.notices for id in self.groups & n.keys() if id not in n.groups}
        nodes = self._nodes.copy()  # Far quicker than picking out 100,000.
        for id in self.groups - leaves:
            if not nodes[id].pictures:
                del nodes[id]
        return tuple(nodes.values())

    def guarded_outside(self, licensed: frozenset[str]) -> tuple[Concept, ...]:
        """What the guard looks for, less what those nodes license."""
        spared = set[str]()
        for node in licensed & self.keys():  # A picture of it may well pass for its parent.
            spared |= {c.id for c in (*self.ancestors(node), *self.under(node))}
        return tuple(c for c in self.guarded if c.id not in spared)

    @cached_property
    def refused(self) -> frozenset[str]:
        """The nodes that need no adapter: their action is `refuse`, or that of all below is."""
        if self._notices and not any(notice.refused for notice in self._notices):
            return frozenset()
        found = {id for id, node in self._nodes.items() if node.action == "refuse"}
        for id in reversed(self._nodes) if found else ():
            if id in self._children and found.issuperset(self._children[id]):
                found.add(id)
        return frozenset(found)

    def refusing(self) -> "Hierarchy":
        """This list with all its unit concepts refused. Its brands may have others elsewhere."""
        return Hierarchy(
            c if id in self.groups else replace(c, action="refuse") for id, c in self.items()
        )

    def is_leaf(self, id: str) -> bool:
        return id in self._nodes and id not in self._children

    def children(self, id: str) -> tuple[Concept, ...]:
        return tuple(self._nodes[child] for child in self._children.get(id, ()))

    def ancestors(self, id: str) -> tuple[Concept, ...]:
        """The nodes above, root first."""
        parent = self[id].parent
        return (*self.ancestors(parent), self[parent]) if parent else ()

    def with_ancestors(self, ids: Iterable[str]) -> set[str]:
        """These nodes, and all above them."""
        found = set(ids)
        for id in sorted(self.groups, key=len, reverse=True) if found else ():
            if not found.isdisjoint(self._children[id]):
                found.add(id)
        return found

    def walk(self, id: str) -> Iterator[Concept]:
        """The node and everything below it, depth first, for a caller that may stop early."""
        yield self._nodes[id]
        for child in self._children.get(id, ()):
            yield from self.walk(child)

    def under(self, id: str) -> tuple[Concept, ...]:
        """The node and everything below it, depth first."""
        return tuple(self.walk(id))

    def find(self, name: str) -> tuple[Concept, ...]:
        """The nodes that have this id, name or alias, whatever its case and punctuation."""
        exact = [name] if name in self._nodes else []
        named = () if exact and "/" in name else self._by_name[slug(name)]
        return tuple(self._nodes[id] for id in dict.fromkeys([*exact, *named]))

    def namesakes(self, concept: Concept) -> list[Concept]:
        """The nodes that have a concept's name, as their own or as an alias."""
        return [self._nodes[id] for id in self._by_name[concept.id.rpartition("/")[2]]]

    @cached_property
    def _by_name(self) -> MultiMap[str, str]:
        return MultiMap([notice.derived(_ids_by_name) for notice in self.notices])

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
            fields = dict(record)
            notice = fields.pop("notice", 0)
            notices[notice].append(Concept.from_record(fields))
        return cls.merge(map(cls, notices.values()))


def _handed_down(node: Concept) -> object:
    """What the nodes below take from this one."""
    return node.name, node.action


def _ids_by_name(notice: Hierarchy) -> dict[str, list[str]]:
    named = defaultdict(list)
    for id, node in notice.items():
        for key in (id.rpartition("/")[2], *map(slug, node.aliases)):
            named[key].append(id)
    return dict(named)
