"""Follows a concept through amendments, so that its licences and added aliases move with it.

A licence or an alias stores a concept's id and a time. It belongs to the lists that had that id
at that time. Notices are never edited, so where the concept is now can always be worked out.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, select

from dyme.concepts.concept import Concept, slug
from dyme.concepts.hierarchy import Hierarchy
from dyme_service.db.tables import notices
from dyme_service.policy.notices.notice import Notice, NoticeRecord, with_lists


class Anchor(NamedTuple):
    """A concept's id, and the time at which a licence, an alias or a review referred to it."""

    concept: str
    at: datetime

    @classmethod
    def of_alias(cls, notice: Notice) -> "Anchor":
        return cls(notice.hierarchy.leaves[0].id, notice.received_at)


@dataclass(frozen=True)
class Origin:
    """A takedown list that had an anchor's concept at the anchor's time."""

    notice: NoticeRecord
    concept: Concept
    same_name: Mapping[str, bool]
    """For each id in that list with the concept's name, including its own, whether it is a leaf."""


@dataclass(frozen=True)
class Lineage:
    """The recorded history that is needed to find each anchor's concept in today's lists."""

    first: Mapping[str, str] = field(default_factory=dict)
    """For each list's notice id, the id of the notice that began its chain of amendments."""
    origins: Mapping[Anchor, Sequence[Origin]] = field(default_factory=dict)

    def read(self, tx: Connection, anchors: Iterable[Anchor], known: Sequence[Notice]) -> "Lineage":
        """Load the history of `anchors`. An ended list is parsed only if a new anchor needs it."""
        origins = {anchor: [*self.origins.get(anchor, ())] for anchor in anchors}
        new, first = origins.keys() - self.origins.keys(), dict[str, str]()
        lists = select(notices).filter_by(kind="list").order_by(notices.c.number)
        for row in tx.execute(lists).all() if origins else ():
            first[row.id] = first.get(row.replaces, row.id)
            if then := [a for a in new if row.received_at <= a.at <= (row.ended_at or a.at)]:
                record = NoticeRecord(**row._asdict(), amends=None)
                listed = with_lists(tx, [record], known)[0].hierarchy
                for anchor in then:
                    if concept := listed.get(anchor.concept):
                        origins[anchor].append(Origin(record, concept, _same_name(listed, concept)))
        return Lineage(first, origins)

    def places(self, anchor: Anchor, live: Sequence[Notice]) -> frozenset[str]:
        """Find the ids under which the anchor's own notices, or their amendments, list it now.

        Another list counts only if it has the same id and names the same claimant.
        """
        places = set[str]()
        for origin in self.origins.get(anchor, ()):
            chain, claimant = self.first[origin.notice.id], origin.notice.claimant.casefold()
            for notice in (each for each in live if each.kind == "list"):
                if self.first.get(notice.replaces or notice.id) == chain:
                    places.update(_follow(origin, notice.hierarchy))
                elif claimant == notice.claimant.casefold() != "":
                    places.update(notice.hierarchy.keys() & {anchor.concept})
        return frozenset(places)

    def licensed(self, anchor: Anchor, live: Sequence[Notice]) -> frozenset[str]:
        """Find the ids that a licence frees: its `places`, less any move onto another's listing."""
        places = self.places(anchor, live)
        moved = places - {anchor.concept}
        others = (n for n in live if moved and n.kind == "list" and not self.places(anchor, [n]))
        return places - {id for notice in others for id in moved if id in notice.hierarchy}


def _same_name(listed: Hierarchy, concept: Concept) -> dict[str, bool]:
    found = (c for c in listed.namesakes(concept) if slug(c.name) == slug(concept.name))
    return {each.id: listed.is_leaf(each.id) for each in found}


def _follow(origin: Origin, amended: Hierarchy) -> list[str]:
    """Give a concept's id in an amended list, or nothing if it was dropped or is ambiguous."""
    if (id := origin.concept.id) in amended:
        return [id]
    before, after = origin.same_name, _same_name(amended, origin.concept)
    left, arrived = before.keys() - after.keys(), after.keys() - before.keys()
    if len(left) > 1 or len(arrived) > 1:  # A film often has the name of its main character.
        left = {each for each in left if before[each] == before[id]}
        arrived = {each for each in arrived if after[each] == before[id]}
    return [*arrived] if len(left) == len(arrived) == 1 else []
