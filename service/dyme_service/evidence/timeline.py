"""When each concept of a notice was erased, and by which adapters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from dyme.concepts.concept import Concept
from dyme_adapters.release import Entry, Verification
from dyme_service.policy.notices.notice import Notice
from dyme_service.releases.history import Publication
from dyme_service.releases.in_force import Releases
from dyme_service.releases.status import ConceptStatus, ConceptStatuses


@dataclass(frozen=True)
class ConceptHistory:
    """One concept's status, and how it came to it."""

    status: ConceptStatus
    erased_at: datetime | None
    """Since when it had been erased without a break: now, or when the notice ended.

    The time under the notices that this one amends counts, and no time before them.
    """
    publications: tuple[Publication, ...]


@dataclass(frozen=True)
class Timeline:
    """The history of every node of a notice, parents before their children."""

    notice: Notice
    statuses: ConceptStatuses
    concepts: tuple[ConceptHistory, ...]

    @property
    def began(self) -> bool:
        """Whether the notice has ever been in force."""
        return _began(self.notice)

    @property
    def erased_at(self) -> datetime | None:
        """When this notice had all of them erased, or None if one is still waiting."""
        return _latest([self.notice.effective_at, *(each.erased_at for each in self.concepts)])


def timeline_of(
    notice: Notice, statuses: ConceptStatuses, releases: Releases, get: Callable[[str], Notice]
) -> Timeline:
    """Trace a notice through the releases. Only an adapter that could be served counts."""
    past, nodes = releases.publications(statuses.release.fingerprint), notice.hierarchy
    since: dict[str, datetime | None] = dict.fromkeys(nodes)
    if _began(notice):
        listed = nodes if notice.ended_at else statuses.policy.hierarchy
        could_serve = _eligibility(statuses)
        for id, start in _listed_since(notice, get).items():
            serves = partial(could_serve, listed.get(id) or nodes[id])
            since[id] = _servable_since(past.get(id, ()), serves, start, notice.ended_at)
        for id in reversed(since):  # A name invokes all that is under it.
            if parent := id.rpartition("/")[0]:
                since[parent] = _latest([since[parent], since[id]])

    def history(concept: Concept) -> ConceptHistory:
        status = statuses.of(concept)
        waiting = status.state != "erased" and not notice.ended_at
        erased_at = None if waiting else since[concept.id]
        return ConceptHistory(status, erased_at, tuple(past.get(concept.id, ())))

    return Timeline(notice, statuses, tuple(map(history, nodes.values())))


def _listed_since(notice: Notice, get: Callable[[str], Notice]) -> dict[str, datetime]:
    """Since when each node has been in force, under this notice and those that it amends."""
    since = dict.fromkeys(notice.hierarchy, notice.effective_at)
    unbroken, successor, amended = set(since), notice, notice
    while unbroken and amended.replaces:
        amended = get(amended.replaces)
        if not _began(amended):
            continue
        if amended.replaced_by != successor.id:  # It was withdrawn before its amendment's date.
            break
        unbroken, successor = unbroken.intersection(amended.hierarchy), amended
        since |= dict.fromkeys(unbroken, amended.effective_at)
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
