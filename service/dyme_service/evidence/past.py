"""Reads what held in the past: which lists were in force, and which model was being served."""

import operator
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, reduce

from sqlalchemy import ColumnElement, Connection, exists, func, or_, select, true

from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.release import Release
from dyme_service.audit.log import entries_about
from dyme_service.db.release_tables import release_history
from dyme_service.db.tables import audit, notice_files, notices
from dyme_service.evidence.times import NEVER, Times
from dyme_service.policy.licences import Licence
from dyme_service.policy.notices.lineage import Anchor
from dyme_service.policy.notices.notice import Notice, NoticeRecord, load
from dyme_service.policy.notices.transitions import as_if_in_force
from dyme_service.policy.outcomes import lists_any
from dyme_service.policy.release_rows import release_at
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.history import Served, served_model

BEGINNING = datetime.min.replace(tzinfo=UTC)
_REFUSES = exists().where(
    notice_files.c.notice_id == notices.c.id, notice_files.c.listing.contains('"action": "refuse"')
)


@dataclass(frozen=True)
class Serving:
    """A time during which the newest generating worker had one model and one mode."""

    times: Times
    model: Served


@dataclass(frozen=True)
class Gap:
    """A time whose adapters, requests and checks were lost when a backup was restored."""

    start: datetime | None
    """The last policy change that the backup had. None if the database was a new one."""
    end: datetime


@dataclass(frozen=True)
class Branch:
    """A concept of one list, and the time for which an added alias applied to it."""

    notice: Notice
    concept: str
    times: Times

    @property
    def hierarchy(self) -> Hierarchy:
        """The concept with its brand and series, and all that is under it."""
        listed = self.notice.hierarchy
        return Hierarchy([*listed.ancestors(self.concept), *listed.under(self.concept)])


@dataclass(frozen=True)
class _Era:
    """A time in which no list arrived, took effect or ended."""

    start: datetime
    times: Times
    among: Sequence[Notice]
    subject: NoticeRecord
    """The notice that is asked about. It counts as in force, even if its date is still to come."""

    @cached_property
    def lists(self) -> list[Notice]:
        """The lists that were scheduled or in force, each with the status that it had."""
        return [
            replace(each, status="in_force" if begun else "scheduled")
            for each in self.among
            if self.start in Times.between(each.received_at, each.ended_at)
            for begun in [self.start in in_force(each) or each.id == self.subject.id]
        ]


def in_force(notice: NoticeRecord) -> Times:
    """The time for which a notice has been in force."""
    waiting = notice.status == "scheduled"
    return NEVER if waiting else Times.between(notice.effective_at, notice.ended_at)


class Past:
    """One snapshot of the records. It parses no list twice, and none that `policy` holds."""

    def __init__(self, tx: Connection, policy: Policy) -> None:
        self.tx, self._policy, self._known = tx, policy, dict(policy.scope.by_id)
        self.servings = tuple(_servings(tx))
        checking = (each.times for each in self.servings if each.model.checks_only)
        self.checking = reduce(operator.or_, checking, NEVER)
        """The time for which the server drew nothing, and only checked."""

    def notice(self, id: str) -> Notice:
        return self._load(notices.c.id == id)[0]

    def lists_beside(self, notice: NoticeRecord, *, every: bool = False) -> list[Notice]:
        """Load the lists that were scheduled or in force while a notice was in force, oldest first.

        Unless `every` is set, a newer list is left out if it refuses nothing.
        """
        lasted = notices.c.ended_at.is_(None) | (notices.c.ended_at > notice.effective_at)
        arrived = notices.c.received_at < notice.ended_at if notice.ended_at else true()
        matters = true() if every else or_(notices.c.number <= notice.number, _REFUSES)
        return self._load((notices.c.kind == "list") & lasted & arrived & matters)

    def branches(self, alias: Notice) -> list[Branch]:
        """Find where an added alias applied, and when. Its concept may have moved between lists."""
        anchor, lists = Anchor.of_alias(alias), self.lists_beside(alias, every=True)
        lineage = self._policy.lineage.read(self.tx, [anchor], lists)
        applied: dict[tuple[str, str], Times] = defaultdict(Times)
        for era in _eras(alias, lists):
            held = [each for each in era.lists if each.status == "in_force"]
            for id in lineage.as_of(anchor, era.start).places(anchor, held) or {anchor.concept}:
                for each in (each for each in held if id in each.hierarchy):
                    applied[each.id, id] |= era.times
        return [Branch(self._known[each], id, times) for (each, id), times in applied.items()]

    def licences_under(self, notice: Notice, licences: Sequence[Licence]) -> list[Licence]:
        """Pick the licences that freed one of a notice's names while it held, or are due to."""
        life = Times.between(notice.effective_at, notice.ended_at)
        terms = {each: life & Times.between(each.granted_at, each.ends_at) for each in licences}
        anchors = {each: Anchor(each.concept, each.granted_at) for each in terms if terms[each]}
        if not anchors:
            return []
        lists = self.lists_beside(notice, every=True)
        lineage = self._policy.lineage.read(self.tx, anchors.values(), lists)
        eras = _eras(notice, lists)
        names = [(notice.hierarchy, life)]
        if notice.kind == "alias":
            names = [(branch.hierarchy, branch.times) for branch in self.branches(notice)]

        def listed(ids: Collection[str], times: Times) -> bool:
            return any(held & times and lists_any(each, ids) for each, held in names)

        def frees(anchor: Anchor, term: Times) -> bool:
            ever = {place.id for trail in lineage.trails[anchor] for place in trail.ends.values()}
            return listed(ever, term) and any(
                listed(lineage.as_of(anchor, era.start).licensed(anchor, era.lists), times)
                for era in eras
                if (times := era.times & term)
            )

        return [licence for licence, anchor in anchors.items() if frees(anchor, terms[licence])]

    def last_freed(
        self, notice: Notice, licences: Sequence[Licence]
    ) -> dict[Licence, frozenset[str]]:
        """Give the ids that each licence applies to beside a notice, today or at its end."""
        anchors = {each: Anchor(each.concept, each.granted_at) for each in licences}
        if not anchors:
            return {}
        known = lists = as_if_in_force(self._policy.scope.notices, notice)
        last = notice.ended_at and notice.ended_at - timedelta.resolution
        if last:
            known = [*{n.id: n for n in (notice, *self.lists_beside(notice, every=True))}.values()]
            lists = _Era(last, NEVER, known, notice).lists
        lineage = self._policy.lineage.read(self.tx, anchors.values(), known)
        return {
            licence: (lineage.as_of(anchor, last) if last else lineage).licensed(anchor, lists)
            for licence, anchor in anchors.items()
        }

    def release_of(self, notice: NoticeRecord) -> Release:
        """Give the release of the last model to draw under a notice, today or at its end."""
        end = notice.ended_at
        begun = [each for each in self.servings if not end or each.times.edges[0] < end]
        drew = [each for each in begun if (each.times - self.checking) & in_force(notice)]
        today = self._policy.release((drew or begun)[-1].model.fingerprint)
        if not end:
            return today
        history = select(release_history).filter_by(fingerprint=today.fingerprint)
        newest = history.order_by(release_history.c.policy_version.desc()).limit(1)
        record = self.tx.execute(newest.where(release_history.c.at < end)).first()
        if record is None:
            return Release(today.fingerprint)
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


def _eras(notice: NoticeRecord, lists: Sequence[Notice]) -> list[_Era]:
    """Split the time from a notice's date to its end at each change of the lists."""
    life = Times.between(notice.effective_at, notice.ended_at)
    changes = {at for n in lists for at in (n.received_at, *in_force(n).edges, n.ended_at) if at}
    starts = sorted(at for at in {notice.effective_at, *changes} if at in life)
    return [
        _Era(start, Times.between(start, end), lists, notice)
        for start, end in zip(starts, [*starts[1:], notice.ended_at], strict=False)
    ]


def _servings(tx: Connection) -> Iterator[Serving]:
    start, latest = BEGINNING, served_model(tx)
    for entry in entries_about(tx, "model", "model.changed"):
        end, latest = datetime.fromisoformat(entry.at), Served(**entry.details["after"])
        if start < end:
            yield Serving(Times.between(start, end), Served(**entry.details["before"]))
            start = end
    yield Serving(Times.between(start), latest)
