"""When each concept of a notice was erased, and by which adapters."""

from dataclasses import dataclass
from datetime import datetime

from dyme.concepts.concept import Concept
from dyme_service.policy.notices.notice import Notice
from dyme_service.releases.history import Publication
from dyme_service.releases.in_force import Releases
from dyme_service.releases.status import ConceptStatus, ConceptStatuses


@dataclass(frozen=True)
class ConceptHistory:
    """One concept's status, and how it came to it."""

    status: ConceptStatus
    erased_at: datetime | None
    """Since when it has been erased without a break; never before the notice took effect."""
    publications: tuple[Publication, ...]


@dataclass(frozen=True)
class Timeline:
    """The history of every node of a notice, parents before their children."""

    notice: Notice
    statuses: ConceptStatuses
    concepts: tuple[ConceptHistory, ...]

    @property
    def erased_at(self) -> datetime | None:
        """When the last of them was erased, or None if one is still waiting."""
        return _latest([history.erased_at for history in self.concepts])


def timeline_of(notice: Notice, statuses: ConceptStatuses, releases: Releases) -> Timeline:
    """Trace a notice through the releases. Only an adapter that could be served counts."""
    past = releases.publications(statuses.release.fingerprint)

    def servable_since(concept: Concept) -> datetime | None:
        since, entry = None, statuses.release.entries.get(concept.id)
        for change in reversed([p for p in past.get(concept.id, ()) if p.outcome != "rejected"]):
            if since:  # The latest adapter is the one in force. The others are in old releases.
                entry = releases.published_with(change).get(concept.id)
            if not statuses.servable(entry, concept):
                break
            since = change.at
            if since <= notice.effective_at:
                return notice.effective_at
        return since

    listed = statuses.policy.hierarchy
    own = {id: servable_since(listed.get(id, c)) for id, c in notice.hierarchy.items()}

    def history(concept: Concept) -> ConceptHistory:
        status = statuses.of(concept)
        since = _latest([own[below.id] for below in notice.hierarchy.under(concept.id)])
        waiting = status.state == "blocked" or notice.status == "scheduled"
        too_late = since and notice.ended_at and notice.ended_at < since
        erased_at = None if waiting or too_late else since
        return ConceptHistory(status, erased_at, tuple(past.get(concept.id, ())))

    return Timeline(notice, statuses, tuple(map(history, notice.hierarchy.values())))


def _latest(times: list[datetime | None]) -> datetime | None:
    return max(filter(None, times), default=None) if all(times) else None
