"""The tree of listed concepts. Its leaves are what the DyME paper calls unit concepts."""

import threading
from collections import defaultdict
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar, cast

from dyme.concepts.bulk import gc_paused
from dyme.concepts.concept import Concept, slug, unite, unite_notices
from dyme.concepts.multimap import MultiMap

T = TypeVar("T")


class Hierarchy(Mapping[str, Concept]):
    """An immutable tree of concepts by id, in which parents come before their children.

    Repeated listings of a concept are merged, and missing ancestors are filled in. A "notice" is
    one uploaded list, and a hierarchy remembers the notices that were merged into it.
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
        """Store a concept, which inherits its parent's spelling of the path, and any refusal."""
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
        """Merge the hierarchies of several notices. Where they differ, the stricter rule wins.

        `earlier` is a previous merge of mostly the same notices, in the same order. Only the
        concepts of added or removed notices are then merged again, and the rest are copied.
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
        """Overlay hierarchies as dictionaries: the first sets a key's order, the last its value."""
        overlaid = cls()
        for layer in layers:
            overlaid._nodes |= layer._nodes
            overlaid._children |= layer._children
        return overlaid

    def _unite(self, ids: KeysView[str]) -> list[str]:
        """Merge these concepts again, parents first. Return those whose name or action changed."""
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
            if (self[id].name, self[id].action) != (old.name, old.action):  # Children inherit them.
                altered.append(id)
        return altered

    def _adopt_children(self, id: str, listers: Iterable["Hierarchy"]) -> None:
        if child_lists := [each._children[id] for each in listers if id in each._children]:
            self._children[id] = list(dict.fromkeys(chain(*child_lists)))

    def extended(self, other: "Hierarchy") -> "Hierarchy":
        """Return this hierarchy with the concepts that only `other` has appended to it."""
        both = self._overlaid([self, other, self])
        both._notices = self.notices + other.notices
        for id in self._children.keys() & other._children.keys():
            both._adopt_children(id, (self, other))
        return both

    @property
    def notices(self) -> tuple["Hierarchy", ...]:
        """The hierarchies of the uploaded lists that were merged into this one, or just itself."""
        return self._notices or (self,)

    def derived(self, make: Callable[["Hierarchy"], T]) -> T:
        """Return `make(self)`, computed once and cached for the life of this hierarchy."""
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
        """The concepts that are erased from every prompt, because their match is `always`."""
        if not self._notices:
            return tuple(node for node in self.values() if node.match == "always")
        ids = dict.fromkeys(node.id for notice in self._notices for node in notice.always)
        return tuple(self[id] for id in ids)

    @cached_property
    def described(self) -> tuple[Concept, ...]:
        """The concepts that have descriptions, each as its own notice lists it."""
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
        """The concepts sought in images: each list's leaves, and any with reference pictures."""
        leaves = {id for n in self.notices for id in self.groups & n.keys() if id not in n.groups}
        nodes = self._nodes.copy()  # Far quicker than picking out 100,000.
        for id in self.groups - leaves:
            if not nodes[id].pictures:
                del nodes[id]
        return tuple(nodes.values())

    def guarded_outside(self, licensed: frozenset[str]) -> tuple[Concept, ...]:
        """The concepts sought in pictures, less the `licensed`, their ancestors and descendants."""
        spared = set[str]()
        for node in licensed & self.keys():  # A picture of it may well pass for its parent.
            spared |= {c.id for c in (*self.ancestors(node), *self.under(node))}
        return tuple(c for c in self.guarded if c.id not in spared)

    @cached_property
    def refused(self) -> frozenset[str]:
        """The ids of the concepts that are refused, or whose children all are. None is trained."""
        if self._notices and not any(notice.refused for notice in self._notices):
            return frozenset()
        found = {id for id, node in self._nodes.items() if node.action == "refuse"}
        for id in reversed(self._nodes) if found else ():
            if id in self._children and found.issuperset(self._children[id]):
                found.add(id)
        return frozenset(found)

    def refusing(self) -> "Hierarchy":
        """Copy this list with every leaf refused. Groups are not: other lists may add to them."""
        return Hierarchy(
            c if id in self.groups else replace(c, action="refuse") for id, c in self.items()
        )

    def is_leaf(self, id: str) -> bool:
        return id in self._nodes and id not in self._children

    def children(self, id: str) -> tuple[Concept, ...]:
        return tuple(self._nodes[child] for child in self._children.get(id, ()))

    def ancestors(self, id: str) -> tuple[Concept, ...]:
        """The ancestors of the concept `id`, from the root down."""
        parent = self[id].parent
        return (*self.ancestors(parent), self[parent]) if parent else ()

    def with_ancestors(self, ids: Iterable[str]) -> set[str]:
        """The given concept ids together with the ids of all their ancestors."""
        found = set(ids)
        for id in sorted(self.groups, key=len, reverse=True) if found else ():
            if not found.isdisjoint(self._children[id]):
                found.add(id)
        return found

    def walk(self, id: str) -> Iterator[Concept]:
        """Lazily yield the concept `id` and all its descendants, depth first."""
        yield self._nodes[id]
        for child in self._children.get(id, ()):
            yield from self.walk(child)

    def under(self, id: str) -> tuple[Concept, ...]:
        """The concept `id` and all its descendants, depth first."""
        return tuple(self.walk(id))

    def find(self, name: str) -> tuple[Concept, ...]:
        """The nodes that have this id, name or alias, whatever its case and punctuation."""
        exact = [name] if name in self._nodes else []
        named = () if exact and "/" in name else self._by_name[slug(name)]
        return tuple(self._nodes[id] for id in dict.fromkeys([*exact, *named]))

    def namesakes(self, concept: Concept) -> list[Concept]:
        """Every listed concept whose name or alias is the name of `concept`."""
        return [self._nodes[id] for id in self._by_name[concept.id.rpartition("/")[2]]]

    @cached_property
    def _by_name(self) -> MultiMap[str, str]:
        return MultiMap([notice.derived(_ids_by_name) for notice in self.notices])

    def to_records(self) -> list[dict[str, Any]]:
        """Serialise one list to JSON records. Merged lists are stored one by one."""
        return [node.record() for node in self.values()]

    @classmethod
    @gc_paused()
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> "Hierarchy":
        return cls(map(Concept.from_record, records))


def _ids_by_name(notice: Hierarchy) -> dict[str, list[str]]:
    named = defaultdict(list)
    for id, node in notice.items():
        for key in (id.rpartition("/")[2], *map(slug, node.aliases)):
            named[key].append(id)
    return dict(named)
