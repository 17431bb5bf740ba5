"""Follows a concept through amendments, so that its licences and added aliases move with it.

A licence or an alias stores a concept's id and a time. It belongs to the lists that had that id
at that time. Notices are never edited, so where the concept is now can always be worked out.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection, select

from dyme.concepts.concept import Concept, slug
from dyme.concepts.hierarchy import Hierarchy
from dyme_service.db.tables import audit, notices
from dyme_service.policy.notices.notice import Notice, NoticeRecord, with_lists

Namesakes = Mapping[str, bool]
"""For each id under which one list has a name, whether it is a leaf."""
_LISTS = select(notices).filter_by(kind="list").order_by(notices.c.number)
_RECOVERED = select(audit.c.subject).filter_by(action="notice.recovered")


class Anchor(NamedTuple):
    """A concept's id, and the time at which a licence, an alias or a review referred to it."""

    concept: str
    at: datetime

    @classmethod
    def of_alias(cls, notice: Notice) -> "Anchor":
        return cls(notice.hierarchy.leaves[0].id, notice.received_at)


@dataclass(frozen=True)
class Place:
    """Where one list has a concept. If `id` is not among `namesakes`, the list has dropped it."""

    notice: NoticeRecord
    id: str
    namesakes: Namesakes


@dataclass(frozen=True)
class Trail:
    """A concept's way through one chain of amendments, from the list that an anchor refers to."""

    concept: Concept
    start: Place
    ends: Mapping[str, Place] = field(default_factory=dict)
    """By notice id, the concept's place in each list of the chain that is live or was withdrawn."""

    def step(self, before: Place, notice: NoticeRecord, after: Namesakes) -> Place:
        """Follow the concept into one amendment. A move that could mean two things is a drop."""
        if after == self.start.namesakes:
            return Place(notice, self.start.id, after)
        was, id = before.namesakes, before.id
        left, arrived = was.keys() - after.keys(), after.keys() - was.keys()
        if id in left and len(left) + len(arrived) > 2:
            # A film may have its main character's name.
            left = {each for each in left if was[each] == was[id]}
            arrived = {each for each in arrived if after[each] == was[id]}
        return Place(notice, arrived.pop() if left == {id} and len(arrived) == 1 else id, after)

    def owned(self, lists: Sequence[Notice]) -> Iterator[tuple[Notice, str]]:
        """Yield the concept's id in each of `lists` that is of this chain, or has its claimant."""
        places = {}
        for notice in lists:
            if notice.id in self.ends:
                places[notice.id] = self.ends[notice.id]
            elif before := self.ends.get(notice.replaces or ""):  # An amendment being previewed.
                after = _namesakes(notice.hierarchy, self.concept)
                places[notice.id] = self.step(before, notice, after)
        for place in (places or self.ends).values():
            for notice in (each for each in lists if place.id in each.hierarchy):
                other = notice.id not in places and self._same_owner(place.notice, notice)
                if other or notice.id == place.notice.id:
                    yield notice, place.id

    def _same_owner(self, own: NoticeRecord, other: NoticeRecord) -> bool:
        """Whether `other` names the same claimant or, where it names none, has the same file."""
        if not other.claimant:
            return other.digest == own.digest
        return other.claimant.casefold() == (own.claimant or self.start.notice.claimant).casefold()


@dataclass(frozen=True)
class Lineage:
    """The recorded history that is needed to find each anchor's concept in today's lists."""

    trails: Mapping[Anchor, Sequence[Trail]] = field(default_factory=dict)

    def read(self, tx: Connection, anchors: Iterable[Anchor], known: Sequence[Notice]) -> "Lineage":
        """Follow `anchors` into the `known` notices, and into each that is live or withdrawn."""
        if not (wanted := set(anchors)):
            return Lineage()
        history = _History(tx, known)
        trails = {**self.trails, **history.starts(wanted - self.trails.keys())}
        follow = history.follower([trail for anchor in wanted for trail in trails[anchor]])
        return Lineage({anchor: [*map(follow, trails[anchor])] for anchor in wanted})

    def as_of(self, anchor: Anchor, at: datetime) -> "Lineage":
        """Give an anchor's trails as they were at a moment, if its lists of then were `known`."""

        def was_an_end(notice: NoticeRecord) -> bool:
            replaced_at = notice.ended_at if notice.status == "replaced" else None
            return notice.received_at <= at and not (replaced_at and replaced_at <= at)

        def cut(trail: Trail) -> Trail:
            return replace(
                trail, ends={i: p for i, p in trail.ends.items() if was_an_end(p.notice)}
            )

        return Lineage({anchor: [*map(cut, self.trails[anchor])]})

    def places(self, anchor: Anchor, live: Sequence[Notice]) -> frozenset[str]:
        """Find the ids under which the anchor's own notices, or their amendments, list it now."""
        return frozenset(id for _, id in self._owned(anchor, live))

    def licensed(self, anchor: Anchor, live: Sequence[Notice]) -> frozenset[str]:
        """Find the ids that a licence frees: its `places`, less those in force for other claimants.

        A shared id is freed only if the licence was granted for it, and is in force for its own.
        """
        owned = {(notice.id, id) for notice, id in self._owned(anchor, live)}
        in_force = [n for n in live if n.kind == "list" and n.status == "in_force"]
        freed = set()
        for id in {id for _, id in owned}:
            own = [(n.id, id) in owned for n in in_force if id in n.hierarchy]
            if all(own) or (any(own) and id == anchor.concept):
                freed.add(id)
        return frozenset(freed)

    def _owned(self, anchor: Anchor, live: Sequence[Notice]) -> list[tuple[Notice, str]]:
        lists = [notice for notice in live if notice.kind == "list"]
        return [each for trail in self.trails.get(anchor, ()) for each in trail.owned(lists)]


class _History:
    """Every list that was ever uploaded. An ended one is parsed only if a trail needs it."""

    def __init__(self, tx: Connection, known: Sequence[Notice]) -> None:
        self._tx, self._known = tx, {notice.id: notice for notice in known}
        self._lists = {r.id: NoticeRecord(**r._asdict(), amends=None) for r in tx.execute(_LISTS)}

    def starts(self, anchors: set[Anchor]) -> dict[Anchor, list[Trail]]:
        """Start a trail at each list that had an anchor's concept at the anchor's time."""
        found: dict[Anchor, list[Trail]] = {anchor: [] for anchor in anchors}

        def start(notice: NoticeRecord, candidates: list[Anchor]) -> None:
            listed = self._listed(notice) if candidates else Hierarchy()
            for anchor in (each for each in candidates if each.concept in listed):
                concept = listed[anchor.concept]
                place = Place(notice, concept.id, _namesakes(listed, concept))
                found[anchor].append(Trail(concept, place))

        for n in self._lists.values():
            start(n, [a for a in anchors if n.received_at <= a.at <= (n.ended_at or a.at)])
        if not all(found.values()):  # A recovery may bring back an amendment without its original.
            recovered = set(self._tx.scalars(_RECOVERED))
            for n in (each for each in self._lists.values() if each.id in recovered):
                start(n, [a for a in anchors if not found[a] and a.at < n.received_at])
        return found

    def follower(self, trails: Sequence[Trail]) -> Callable[[Trail], Trail]:
        """Make the function that brings any of `trails` up to date, parsing no list twice."""
        first, ends = dict[str, str](), dict[str, list[NoticeRecord]]()
        for notice in self._lists.values():
            first[notice.id] = first.get(notice.replaces or "", notice.id)
            if notice.status != "replaced" or notice.id in self._known:
                ends.setdefault(first[notice.id], []).append(notice)
        concepts = dict[str, dict[str, Concept]]()
        for trail in trails:
            concepts.setdefault(first[trail.start.notice.id], {})[trail.start.id] = trail.concept

        @cache
        def namesakes(notice_id: str) -> dict[str, Namesakes]:
            listed = self._listed(self._lists[notice_id])
            return {id: _namesakes(listed, c) for id, c in concepts[first[notice_id]].items()}

        def place_in(notice: NoticeRecord, trail: Trail) -> Place:
            start, place, way = trail.start, trail.start, list[NoticeRecord]()
            while notice.id not in trail.ends:
                way.append(notice)
                earlier = self._lists.get(notice.replaces or "")
                moved = namesakes(notice.id)[start.id] != start.namesakes
                if not (moved and earlier and earlier.number > start.notice.number):
                    break
                notice = earlier
            else:
                place = trail.ends[notice.id]
            for each in reversed(way):
                place = trail.step(place, each, namesakes(each.id)[start.id])
            return place

        def follow(trail: Trail) -> Trail:
            chain = ends.get(first[trail.start.notice.id], ())
            return Trail(trail.concept, trail.start, {n.id: place_in(n, trail) for n in chain})

        return follow

    def _listed(self, notice: NoticeRecord) -> Hierarchy:
        return (self._known.get(notice.id) or with_lists(self._tx, [notice])[0]).hierarchy


def _namesakes(listed: Hierarchy, concept: Concept) -> Namesakes:
    found = (c for c in listed.namesakes(concept) if slug(c.name) == slug(concept.name))
    return {each.id: listed.is_leaf(each.id) for each in found}
