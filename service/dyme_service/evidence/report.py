"""Collects the contents of the evidence report that is sent to a takedown notice's claimant."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from dyme.erasure.guard import GuardVerdict
from dyme_service.audit.chain import AuditEntry
from dyme_service.audit.log import AuditLog
from dyme_service.db.database import Database
from dyme_service.db.tables import notices
from dyme_service.errors import NotFound
from dyme_service.evidence.earlier import EarlierPictures, Matches
from dyme_service.evidence.log_check import LogCheck, check_log
from dyme_service.evidence.past import Past
from dyme_service.evidence.timeline import Timeline
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.policy.holding import Holding
from dyme_service.policy.licences import Licence, Licences
from dyme_service.policy.notices.notice import Notice, NoticeRecord
from dyme_service.policy.notices.seals import UPGRADED
from dyme_service.policy.notices.service import Notices
from dyme_service.receipts.repository import Receipts
from dyme_service.releases.concepts import Concepts
from dyme_service.settings import GuardMode

MAX_SAMPLES, MAX_SAMPLE_BYTES = 500, 7_500_000
"""Caps on the number and total size of a report's pictures, so that it can be emailed."""


@dataclass(frozen=True)
class Report:
    """The contents of one takedown notice's evidence report, as of `made_at`."""

    made_at: datetime
    timeline: Timeline
    source: NoticeRecord | None
    """The claimant's own notice, if this one is its expansion."""
    samples: dict[str, bytes]
    """By concept id, a PNG of test pictures drawn without and with the concept's adapter."""
    licences: list[Licence]
    entries: list[AuditEntry]
    upgraded_at: str | None
    """When the notice was taken over from a release that did not record refused requests."""
    log: LogCheck
    checks_only: bool
    unjudged: bool
    guard: GuardMode
    unguarded: dict[GuardVerdict, int]
    """Counts of images delivered under the notice with the output guard off or only observing."""
    undescribed: bool
    """Whether the notice describes concepts while no text embedder is matching descriptions."""
    holding: Holding
    earlier: EarlierPictures


@dataclass(frozen=True)
class Evidence:
    """Gathers the facts about a notice from the policy, the releases and the audit log."""

    database: Database
    notices: Notices
    concepts: Concepts
    licences: Licences
    audit: AuditLog
    receipts: Receipts
    registry: WorkerRegistry
    matches: Matches
    checks_only: bool

    def timeline(self, notice: Notice) -> Timeline:
        statuses = self.concepts.statuses()
        with self.database.read() as tx:
            return Timeline.read(notice, statuses, Past(tx, statuses.policy))

    def licences_under(self, notice: Notice) -> list[Licence]:
        """List the licences that let a tenant draw any of a notice's concepts while it held."""
        licences, policy = self.licences.all(), self.concepts.statuses().policy
        with self.database.read() as tx:
            return Past(tx, policy).licences_under(notice, licences)

    def report(self, notice: Notice) -> Report:
        timeline, made_at = self.timeline(notice), self.database.clock()
        period = notice.effective_at, notice.ended_at or made_at
        policy, entries = timeline.statuses.policy, self.audit.newest(subject=notice.id)[::-1]
        amended = self.notices.record(notice.replaces) if notice.replaces else None
        return Report(
            made_at=made_at,
            timeline=timeline,
            source=amended if amended and amended.was_expanded else None,
            samples=self._samples(timeline),
            licences=self.licences_under(notice),
            entries=entries,
            upgraded_at=next((each.at for each in entries if each.action == UPGRADED), None),
            log=self.check_log(),
            checks_only=self.checks_only,
            unjudged=self.registry.unjudged(),
            guard=self.registry.guard(),
            unguarded=self.receipts.count(("off", "observed"), *period),
            undescribed=bool(notice.hierarchy.described and policy.scope.descriptions_warning()),
            holding=self.registry.holding(timeline.statuses.calibrated, policy.corrections),
            earlier=self.matches.of(notice),
        )

    def ended_lists(self) -> Iterator[Notice]:
        """Lazily load the withdrawn and amended takedown lists, most recently ended first."""
        ended = select(notices.c.id).where(notices.c.ended_at.is_not(None)).filter_by(kind="list")
        with self.database.read() as tx:
            ids = tx.scalars(ended.order_by(notices.c.ended_at.desc())).all()
        return map(self.notices.get, ids)

    def check_log(self, head: str = "") -> LogCheck:
        """Verify the audit log, that it contains the hash `head`, and that the tables agree."""
        return check_log(self.database, [head] if head else [])

    def _samples(self, timeline: Timeline) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for history in timeline.concepts:
            if len(found) == MAX_SAMPLES or sum(map(len, found.values())) > MAX_SAMPLE_BYTES:
                break
            if history.adapter and (digest := history.adapter.verification.sample):
                with suppress(NotFound):
                    found[history.status.concept.id] = self.concepts.sample(digest)
        return found
