"""The facts of the evidence report that goes to a notice's claimant."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from dyme_service.audit.chain import AuditEntry, Verdict
from dyme_service.audit.log import AuditLog
from dyme_service.db.database import Database
from dyme_service.errors import NotFound
from dyme_service.evidence.timeline import Timeline, timeline_of
from dyme_service.policy.licences import Licence, Licences
from dyme_service.policy.notices.notice import Notice
from dyme_service.policy.notices.service import Notices
from dyme_service.releases.concepts import Concepts
from dyme_service.releases.in_force import Releases

MOST_SAMPLES, MOST_SAMPLE_BYTES = 500, 7_500_000
"""Limits on a report's pictures, so that it can be sent by email. Figures are given for all."""


@dataclass(frozen=True)
class Report:
    """What was done about one notice, as things stood at `made_at`."""

    made_at: datetime
    timeline: Timeline
    samples: dict[str, bytes]
    """Verification's pictures as PNGs, by concept id."""
    licences: list[Licence]
    """The licences for its concepts. A report without them would claim too much."""
    entries: list[AuditEntry]
    head: tuple[int, str]
    verdict: Verdict
    unjudged: bool


@dataclass(frozen=True)
class Evidence:
    """Gathers the facts about a notice from the policy, the releases and the audit log."""

    database: Database
    notices: Notices
    concepts: Concepts
    releases: Releases
    licences: Licences
    audit: AuditLog
    unjudged: Callable[[], bool]

    def timeline(self, notice: Notice) -> Timeline:
        return timeline_of(notice, self.concepts.statuses(), self.releases, self.notices.get)

    def report(self, notice: Notice) -> Report:
        timeline = self.timeline(notice)
        return Report(
            made_at=self.database.clock(),
            timeline=timeline,
            samples=self._samples(timeline),
            licences=[licence for licence in self.licences.all() if _excepts(licence, notice)],
            entries=self.audit.newest(subject=notice.id)[::-1],
            head=self.audit.head(),
            verdict=self.audit.verify(),
            unjudged=self.unjudged(),
        )

    def _samples(self, timeline: Timeline) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for status in (history.status for history in timeline.concepts):
            if len(found) == MOST_SAMPLES or sum(map(len, found.values())) > MOST_SAMPLE_BYTES:
                break
            if status.adapter and (digest := status.adapter.verification.sample):
                with suppress(NotFound):
                    found[status.concept.id] = self.concepts.sample(digest)
        return found


def _excepts(licence: Licence, notice: Notice) -> bool:
    """Whether a licence covered one of a notice's concepts at some time while it was in force."""
    return (
        licence.concept in notice.hierarchy
        and (licence.ends_at is None or licence.ends_at > notice.effective_at)
        and (notice.ended_at is None or licence.granted_at < notice.ended_at)
    )
