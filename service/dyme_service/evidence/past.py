"""Reads what held in the past: which lists were in force, and which model was being served."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, exists, func, or_, select, true

from dyme_adapters.release import Release
from dyme_service.audit.log import entries_about
from dyme_service.db.release_tables import release_history
from dyme_service.db.tables import audit, notice_files, notices
from dyme_service.evidence.times import NEVER, Times
from dyme_service.policy.licences import Licence
from dyme_service.policy.notices.lineage import Anchor
from dyme_service.policy.notices.notice import Notice, NoticeRecord, load
from dyme_service.policy.release_rows import release_at
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.history import Served, served_models
from dyme_service.releases.status import ServingMode

BEGINNING = datetime.min.replace(tzinfo=UTC)
_REFUSES = exists().where(
    notice_files.c.notice_id == notices.c.id, notice_files.c.listing.contains('"action": "refuse"')
)


@dataclass(frozen=True)
class Serving:
    """A time during which the newest generating worker had one model and one mode."""

    times: Times
    fingerprint: str
    mode: ServingMode


@dataclass(frozen=True)
class Gap:
    """A time whose adapters, requests and checks were lost when a backup was restored."""

    start: datetime | None
    """The last policy change that the backup had. None if the database was a new one."""
    end: datetime


def in_force(notice: NoticeRecord) -> Times:
    """The time for which a notice has been in force."""
    waiting = notice.status == "scheduled"
    return NEVER if waiting else Times.between(notice.effective_at, notice.ended_at)


class Past:
    """One snapshot of the records. It parses no list twice, and none that `policy` holds."""

    def __init__(self, tx: Connection, policy: Policy) -> None:
        self.tx, self._policy, self._known = tx, policy, dict(policy.scope.by_id)
        self.servings = tuple(_servings(tx))

    def notice(self, id: str) -> Notice:
        return self._load(notices.c.id == id)[0]

    def lists_beside(self, notice: NoticeRecord, *, every: bool = False) -> list[Notice]:
        """Load the lists that were in force together with a notice, oldest first.

        Unless `every` is set, a newer list is left out if it refuses nothing.
        """
        lasted = notices.c.ended_at.is_(None) | (notices.c.ended_at > notice.effective_at)
        begun = notices.c.effective_at < notice.ended_at if notice.ended_at else true()
        matters = true() if every else or_(notices.c.number <= notice.number, _REFUSES)
        found = self._load((notices.c.kind == "list") & lasted & begun & matters)
        return [each for each in found if in_force(each)]

    def licences_under(self, notice: Notice, licences: Sequence[Licence]) -> list[Licence]:
        """Pick the licences that freed one of a notice's names at some time while it held.

        A licence frees an id only while a list that it belongs to has that id.
        """
        life = Times.between(notice.effective_at, notice.ended_at)
        terms = {each: life & Times.between(each.granted_at, each.ends_at) for each in licences}
        anchors = {each: Anchor(each.concept, each.granted_at) for each in terms if terms[each]}
        lineage = self._policy.lineage.read(self.tx, anchors.values(), [*self._known.values()])

        def frees(licence: Licence, anchor: Anchor) -> bool:
            if lineage.places(anchor, [notice]):
                return True
            shares = anchor.concept in notice.hierarchy
            return any(
                terms[licence] & in_force(other)
                and notice.hierarchy.keys() & lineage.places(anchor, [other])
                for other in (self.lists_beside(notice, every=True) if shares else ())
            )

        return [licence for licence, anchor in anchors.items() if frees(licence, anchor)]

    def release_before(self, end: datetime) -> Release:
        """Give the release of the model that was being served just before `end`."""
        *_, last = (each for each in self.servings if each.times.edges[0] < end)
        history = select(release_history).filter_by(fingerprint=last.fingerprint)
        newest = history.where(release_history.c.at < end).order_by(
            release_history.c.policy_version.desc()
        )
        record = self.tx.execute(newest.limit(1)).first()
        today = self._policy.release(last.fingerprint)
        if record is None:
            return Release(last.fingerprint)
        return today if record.release_id == today.id else release_at(self.tx, record)

    def gaps(self, times: Times) -> list[Gap]:
        """Find the restorations that lost records from within `times`."""
        found = []
        for entry in entries_about(self.tx, "policy", "policy.recovered"):
            version = f'"policy_version": {entry.details["database_version"]}[,}}]'
            last_kept = select(func.max(audit.c.at)).where(audit.c.number < entry.number)
            at = self.tx.scalar(last_kept.where(audit.c.details.regexp_match(version)))
            gap = Gap(datetime.fromisoformat(at) if at else None, datetime.fromisoformat(entry.at))
            if times & Times.between(gap.start or BEGINNING, gap.end):
                found.append(gap)
        return found

    def _load(self, which: ColumnElement[bool]) -> list[Notice]:
        query = select(notices).where(which).order_by(notices.c.number)
        found = load(self.tx, query, self._known.values())
        self._known |= {notice.id: notice for notice in found}
        return found


def _servings(tx: Connection) -> Iterator[Serving]:
    def serving(model: Served, end: datetime | None) -> Serving:
        return Serving(Times.between(start, end), model.fingerprint, ServingMode.of(model))

    start = BEGINNING
    for entry in entries_about(tx, "model", "model.changed"):
        end = datetime.fromisoformat(entry.at)
        if start < end:
            yield serving(Served(**entry.details["before"]), end)
            start = end
    yield serving(next(iter(served_models(tx)), Served("")), None)
