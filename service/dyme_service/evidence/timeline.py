"""Works out since when each concept of a takedown notice has been erased, and by which adapters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial

from dyme.concepts.concept import Concept
from dyme_adapters.release import Entry, Verification
from dyme_service.policy.notices.notice import Notice
from dyme_service.releases.history import Publication
from dyme_service.releases.in_force import Releases
from dyme_service.releases.status import ConceptStatus, ConceptStatuses

Since = dict[str, datetime | None]
Past = Mapping[str, Sequence[Publication]]


@dataclass(frozen=True)
class ConceptHistory:
    """A concept's current status, since when it has been erased, and its past adapters."""

    status: ConceptStatus
    erased_at: datetime | None
    """The start of the concept's unbroken erasure or refusal, up to now or its notice's end.

    It may reach back through the notices that this one amends, but not before them.
    """
    publications: tuple[Publication, ...]


@dataclass(frozen=True)
class Timeline:
    """The erasure history of every concept, series and brand in one takedown notice."""

    notice: Notice
    statuses: ConceptStatuses
    since: Since
    """By concept id, since when it and everything under it has been erased or refused."""
    past: Past
    """By concept id, each publication, rejection and removal of an adapter for it."""
    refused: Since
    """By concept id, since when prompts that name it have been refused outright."""

    def of(self, concept: Concept) -> ConceptHistory:
        status = self.statuses.of(concept)
        waiting = status.state not in ("erased", "refused") and not self.notice.ended_at
        starts = () if waiting else (self.since[concept.id], self.refused.get(concept.id))
        erased_at = min(filter(None, starts), default=None)
        return ConceptHistory(status, erased_at, tuple(self.past.get(concept.id, ())))

    @cached_property
    def concepts(self) -> tuple[ConceptHistory, ...]:
        """The history of each concept in the notice, parents before their children."""
        return tuple(map(self.of, self.notice.hierarchy.values()))

    @property
    def began(self) -> bool:
        """Whether the notice has ever been in force."""
        return _began(self.notice)

    @cached_property
    def erased_at(self) -> datetime | None:
        """When the last of the notice's concepts was erased, or None if any is not yet."""
        roots = self.notice.hierarchy.roots
        times = (self.of(root).erased_at and self.since[root.id] for root in roots)
        return _latest([self.notice.effective_at, *times])


def timeline_of(
    notice: Notice, statuses: ConceptStatuses, releases: Releases, get: Callable[[str], Notice]
) -> Timeline:
    """Build a notice's timeline from the adapter releases, and the notices that it amends."""
    past_of = partial(releases.publications, statuses.release.fingerprint)
    past = past_of(notice.hierarchy)
    since = _erased_under(notice, past, statuses)
    unbroken = {id: c for id, c in notice.hierarchy.items() if since[id] == notice.effective_at}
    amended = _amended(notice, get)
    while unbroken and (earlier := next(amended, None)):
        listed = earlier.hierarchy
        before = _erased_under(earlier, past_of(listed), statuses)
        for id, concept in list(unbroken.items()):
            # A name keeps its adapter when it moves to another place in the hierarchy.
            same = [listed[concept.id]] if concept.id in listed else listed.namesakes(concept)
            start = min(filter(None, (before[each.id] for each in same)), default=None)
            since[id] = start or since[id]
            if start != earlier.effective_at:
                del unbroken[id]
    return Timeline(notice, statuses, since, past, _refused_since(notice, statuses))


def _amended(notice: Notice, get: Callable[[str], Notice]) -> Iterator[Notice]:
    """Yield the notices that this one amends, newest first, back to any gap in coverage."""
    successor, earlier = notice, notice
    while earlier.replaces:
        earlier = get(earlier.replaces)
        if _began(earlier):
            if earlier.replaced_by != successor.id:  # It was withdrawn before that one's date.
                return
            yield (successor := earlier)


def _erased_under(notice: Notice, past: Past, statuses: ConceptStatuses) -> Since:
    """Find since when each concept was erased under one notice, by adapters that can be served."""
    since: Since = dict.fromkeys(notice.hierarchy)
    if not _began(notice):
        return since
    spelt = notice.hierarchy if notice.ended_at else statuses.policy.hierarchy
    could_serve, period = _eligibility(statuses), (notice.effective_at, notice.ended_at)
    for id, concept in notice.hierarchy.items():
        serves = partial(could_serve, spelt.get(id, concept))
        since[id] = _servable_since(past.get(id, ()), serves, *period)
    since |= _refused_since(notice, statuses)
    for id in reversed(since):  # A name invokes all that is under it.
        if parent := id.rpartition("/")[0]:
            since[parent] = _latest([since[parent], since[id]])
    return since


def _refused_since(notice: Notice, statuses: ConceptStatuses) -> Since:
    """Find since when each of a notice's concepts has been refused, by it or another notice."""
    since: Since = {}
    others = () if notice.ended_at else statuses.policy.scope.in_force
    refusing = [each for each in (notice, *others) if each.hierarchy.refused and _began(notice)]
    for each in sorted(refusing, key=lambda each: each.effective_at, reverse=True):
        refused = each.hierarchy.with_ancestors(each.hierarchy.refused) & notice.hierarchy.keys()
        since |= dict.fromkeys(refused, max(notice.effective_at, each.effective_at))
    return since


def _servable_since(
    changes: Sequence[Publication],
    serves: Callable[[Publication], bool],
    start: datetime,
    end: datetime | None,
) -> datetime | None:
    """Find the start of a concept's unbroken run of servable adapters up to `end`, or to now."""
    since = None
    for change in reversed(changes):
        if change.outcome == "rejected" or (end and change.at > end):
            continue
        if change.outcome == "removed" or not serves(change):
            break
        if (since := change.at) <= start:
            return start
    return since


def _eligibility(statuses: ConceptStatuses) -> Callable[[Concept, Publication], bool]:
    """Make a cached test of whether a published adapter could be served for a concept."""
    known: dict[object, bool] = {}

    def could_serve(concept: Concept, change: Publication) -> bool:
        case = change.compositions, change.name == concept.name or (change.name, concept.name)
        if case not in known:
            passed = Verification("passed", change.compositions)
            entry = Entry(change.digest, change.name, change.recipe, passed)
            known[case] = statuses.servable(entry, concept)
        return known[case]

    return could_serve


def _began(notice: Notice) -> bool:
    cancelled = notice.ended_at and notice.ended_at < notice.effective_at
    return notice.status != "scheduled" and not cancelled


def _latest(times: list[datetime | None]) -> datetime | None:
    return max(filter(None, times), default=None) if all(times) else None
