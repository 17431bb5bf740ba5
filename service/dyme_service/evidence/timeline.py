"""When each concept of a notice was erased, and by which adapters."""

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
    """One concept's status, and how it came to it."""

    status: ConceptStatus
    erased_at: datetime | None
    """Since when it had been erased, or refused, without a break: now, or when the notice ended.

    The time under the notices that this one amends counts, and no time before them.
    """
    publications: tuple[Publication, ...]


@dataclass(frozen=True)
class Timeline:
    """The history of every node of a notice."""

    notice: Notice
    statuses: ConceptStatuses
    since: Since
    """By id, the start of its adapters' unbroken run."""
    past: Past
    """By id, what each release did for it."""
    refused: Since
    """By id, since when its name has been refused, whatever still waits under it."""

    def of(self, concept: Concept) -> ConceptHistory:
        status = self.statuses.of(concept)
        waiting = status.state not in ("erased", "refused") and not self.notice.ended_at
        starts = () if waiting else (self.since[concept.id], self.refused.get(concept.id))
        erased_at = min(filter(None, starts), default=None)
        return ConceptHistory(status, erased_at, tuple(self.past.get(concept.id, ())))

    @cached_property
    def concepts(self) -> tuple[ConceptHistory, ...]:
        """Parents come before their children."""
        return tuple(map(self.of, self.notice.hierarchy.values()))

    @property
    def began(self) -> bool:
        """Whether the notice has ever been in force."""
        return _began(self.notice)

    @cached_property
    def erased_at(self) -> datetime | None:
        """When this notice had all of them erased, or None if one is still waiting."""
        roots = self.notice.hierarchy.roots
        times = (self.of(root).erased_at and self.since[root.id] for root in roots)
        return _latest([self.notice.effective_at, *times])


def timeline_of(
    notice: Notice, statuses: ConceptStatuses, releases: Releases, get: Callable[[str], Notice]
) -> Timeline:
    """Trace a notice through the releases, and back through the notices that it amends."""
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
    """The notices that were in force before this one, each until the next, newest first."""
    successor, earlier = notice, notice
    while earlier.replaces:
        earlier = get(earlier.replaces)
        if _began(earlier):
            if earlier.replaced_by != successor.id:  # It was withdrawn before that one's date.
                return
            yield (successor := earlier)


def _erased_under(notice: Notice, past: Past, statuses: ConceptStatuses) -> Since:
    """Since when one notice had each node erased. Only an adapter that could be served counts."""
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
    """A refusal holds from its notice's date. Another notice's counts from when both held."""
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
    """The start of the unbroken run of servable adapters that reaches `end`, or the present."""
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
    """Says whether a publication's adapter could serve a concept. Most have the same answer."""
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
