"""Works out, from the records alone, when each name of a notice was erased, filtered or refused."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from dyme.concepts.concept import Concept, is_within
from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.eligibility import name_key
from dyme_adapters.release import Entry, Verification
from dyme_service.evidence.past import Past, in_force
from dyme_service.evidence.times import NEVER, Times
from dyme_service.policy.notices.notice import Notice
from dyme_service.releases.history import Publication, read_publications
from dyme_service.releases.status import ServingMode


class Cover(NamedTuple):
    """When a name was erased, when it was filtered, and when prompts with it were refused."""

    erased: Times = NEVER
    filtered: Times = NEVER
    refused: Times = NEVER

    @property
    def settled(self) -> Times:
        return self.erased | self.filtered | self.refused

    def within(self, times: Times) -> "Cover":
        return Cover(*(each & times for each in self))

    def joined(self, other: "Cover") -> "Cover":
        erased, filtered, refused = map(operator.or_, self, other)
        return Cover(erased - refused, filtered - refused, refused)


def covers_of(notice: Notice, past: Past) -> dict[str, Cover]:
    """Give each name's cover by id, reaching back through amended notices while it has no break."""
    if notice.kind == "alias":
        return _alias_covers(notice, past)
    covers = _list_covers(notice, notice.hierarchy, past)
    unbroken = {id: c for id, c in notice.hierarchy.items() if _from_start(covers[id], notice)}
    amended = _amended(notice, past)
    while unbroken and (earlier := next(amended, None)):
        listed = earlier.hierarchy
        before = _list_covers(earlier, listed, past)
        for id, concept in list(unbroken.items()):
            # A name keeps its adapter when it moves to another place in the hierarchy.
            for same in [listed[id]] if id in listed else listed.namesakes(concept):
                run = before[same.id].settled.ending(earlier.ended_at)
                covers[id] = covers[id].joined(before[same.id].within(run))
            if not _from_start(covers[id], earlier):
                del unbroken[id]
    return covers


def _from_start(cover: Cover, notice: Notice) -> bool:
    return cover.settled.edges[:1] == (notice.effective_at,)


def _amended(notice: Notice, past: Past) -> Iterator[Notice]:
    """Yield the notices that this one amends, newest first, back to any gap in coverage."""
    successor, earlier = notice, notice
    while earlier.replaces:
        earlier = past.notice(earlier.replaces)
        if in_force(earlier):
            if earlier.ended_at != successor.effective_at:  # It was withdrawn before that date.
                return
            yield (successor := earlier)


def _alias_covers(notice: Notice, past: Past) -> dict[str, Cover]:
    """An alias holds only while a list has its concept, under whichever id that list gives it."""
    covers, (concept,) = dict.fromkeys(notice.hierarchy, Cover()), notice.hierarchy.leaves
    for branch in past.branches(notice):
        found = _list_covers(branch.notice, branch.hierarchy, past)
        found[concept.id] = found[branch.concept]
        for id in covers.keys() & found.keys():
            covers[id] = covers[id].joined(found[id].within(branch.times))
    return covers


def _list_covers(notice: Notice, listed: Hierarchy, past: Past) -> dict[str, Cover]:
    """Give the covers of `listed`, a part or all of a list, while that list was in force.

    A brand or series is erased once its own adapter and those of its members in this list are.
    What another notice lists under it does not count against this one.
    """
    if not (times := in_force(notice) - past.checking):
        return dict.fromkeys(listed, Cover())
    beside = past.lists_beside(notice)
    refused, respelt = _refusals(listed, beside), _spellings(listed, beside)
    erased, filtered = dict.fromkeys(listed, NEVER), NEVER
    for serving in past.servings:
        if not (serving_times := serving.times & times):
            continue
        mode = ServingMode.of(serving.model)
        if mode.filters:
            filtered |= serving_times
        published = read_publications(past.tx, serving.model.fingerprint, listed)
        for id in published.keys() & listed.keys():
            for name, spelt in respelt.get(id) or [(listed[id].name, times)]:
                erased[id] |= _servable(published[id], name, mode) & spelt & serving_times
    for id in reversed(erased):
        if parent := id.rpartition("/")[0]:
            erased[parent] &= erased[id]
    return {
        id: Cover(erased[id] - refused[id], filtered - refused[id], refused[id] & times)
        for id in listed
    }


def _refusals(listed: Hierarchy, lists: Sequence[Notice]) -> Mapping[str, Times]:
    """Find when any list refused a name, something under it, or its whole brand or series."""
    found: dict[str, Times] = defaultdict(Times)
    for notice in (each for each in lists if each.hierarchy.refused):
        other = notice.hierarchy
        shared = other.with_ancestors(other.refused) & listed.keys()
        whole = {id for id in shared if other[id].action == "refuse" and id in listed.groups}
        for id in shared.union(id for id in (listed if whole else ()) if is_within(id, whole)):
            found[id] |= in_force(notice)
    return found


def _spellings(listed: Hierarchy, lists: Sequence[Notice]) -> dict[str, list[tuple[str, Times]]]:
    """For each name that the lists spell differently, find when each spelling was the oldest's."""
    shared = (
        (id, n.hierarchy[id].name) for n in lists for id in listed.keys() & n.hierarchy.keys()
    )
    found: dict[str, list[tuple[str, Times]]] = defaultdict(list)
    for id in {id for id, name in shared if name_key(name) != name_key(listed[id].name)}:
        taken = NEVER
        for notice in (each for each in lists if id in each.hierarchy):
            found[id].append((notice.hierarchy[id].name, in_force(notice) - taken))
            taken |= in_force(notice)
    return found


def _servable(changes: Sequence[Publication], name: str, mode: ServingMode) -> Times:
    """Find when a concept's published adapter could be served for a spelling of its name."""
    edges: list[datetime] = []
    for change in (each for each in changes if each.outcome != "rejected"):
        same_name = name_key(change.name) == name_key(name)
        serves = change.outcome == "published" and same_name and _serves(mode, change.compositions)
        if serves != len(edges) % 2:
            edges.append(change.at)
    return Times(tuple(edges))


@cache
def _serves(mode: ServingMode, compositions: tuple[str, ...]) -> bool:
    """Whether a worker may serve a rightly named adapter that passed under `compositions`."""
    entry = Entry("", "name", "", Verification("passed", compositions))
    return mode.eligibility(entry, Concept(("name",))).servable
