"""The policy in force: read it, hold it still, or change it.

No scheduler puts dates in force. The head row holds the next one, and whoever first reads the
policy after it, by the database's clock, makes the version that it calls for.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, select, update

from dyme.concepts.semantic.embedder import Embedder
from dyme_adapters.bucket import Bucket
from dyme_adapters.release import Release
from dyme_service.audit import log as audit
from dyme_service.auth.actor import SYSTEM, Actor
from dyme_service.db.database import Database, lock, now
from dyme_service.db.tables import head, licences, notices
from dyme_service.policy.corrections import Corrections, read_corrections
from dyme_service.policy.notices.lineage import Anchor
from dyme_service.policy.notices.notice import Notice, NoticeRecord, live, load, records
from dyme_service.policy.notices.transitions import come_due
from dyme_service.policy.release_rows import releases_in_force
from dyme_service.policy.snapshot import Grant, Policy, Scope
from dyme_service.policy.watermark import PolicyWatermark, RestoreConflict

Part = Literal["hierarchy", "licences", "releases", "corrections", "stricter"]
"""What a change alters. `stricter` is a change of the corrections after which more is flagged."""
_TRANSITIONS = {
    "in_force": ("notice.effective", "effective_at"),
    "replaced": ("notice.replaced", "ended_at", "replaced_by"),
    "withdrawn": ("notice.withdrawn", "ended_at", "reference"),
}
"""The audit action for each new status of a notice, and the columns that are written with it."""


@dataclass
class Change:
    """A transaction that holds the policy lock. If it records nothing, there is no new version."""

    tx: Connection
    by: Actor
    version: int
    now: datetime
    known: list[Notice] = field(default_factory=list)
    """The notices whose lists need not be read from the database, now or after the commit."""
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    """Callbacks to run after the commit, when the lock is free."""
    parts: set[Part] = field(default_factory=set)

    def live(self) -> list[NoticeRecord]:
        return records(self.tx, live())

    def hierarchy_version(self) -> int:
        """Give the policy version at which a notice last changed, before this transaction."""
        return int(self.tx.execute(select(head.c.hierarchy_version)).scalar_one())

    def store(self, changed: Iterable[NoticeRecord], **details: Any) -> None:
        """Write and record the new status of each of these notices."""
        for notice in changed:
            action, *facts = _TRANSITIONS[notice.status]
            values = {fact: getattr(notice, fact) for fact in facts}
            row = update(notices).filter_by(id=notice.id)
            self.tx.execute(row.values(status=notice.status, **values))
            self.record("hierarchy", action, notice.id, **values, **details)

    def record(self, part: Part, action: str, subject: str, /, **details: Any) -> None:
        self.parts.add(part)
        details |= {"policy_version": self.version, "changed_at": self.now}
        audit.append(self.tx, str(self.by), action, subject, **details)

    def seal(self) -> None:
        if not self.parts:
            return
        values: dict[str, Any] = {"version": self.version, "next_date": next_date(self.tx)}
        if "hierarchy" in self.parts:
            values["hierarchy_version"] = self.version
        if self.parts & {"corrections", "stricter"}:
            values["corrections_version"] = self.version
        if "stricter" in self.parts:
            values["stricter_version"] = self.version
        if self.parts != {"releases"}:
            values["scope_version"] = self.version
        self.tx.execute(update(head).values(values))


def next_date(tx: Connection) -> datetime | None:
    starts = select(func.min(notices.c.effective_at)).where(notices.c.status == "scheduled")
    ends = select(func.min(licences.c.ends_at)).where(licences.c.status == "active")
    return min(filter(None, (tx.scalar(starts), tx.scalar(ends))), default=None)


def apply_dates(change: Change) -> None:
    """Put in force the notices whose day has come, and end the licences whose day has passed."""
    change.store(come_due(change.live(), change.now))
    over = (licences.c.status == "active") & (licences.c.ends_at <= change.now)
    for licence in change.tx.execute(select(licences).where(over)).all():
        change.tx.execute(update(licences).filter_by(id=licence.id).values(status="ended"))
        change.record("licences", "licence.ended", licence.id, **licence_terms(licence))


def licence_terms(licence: Any) -> dict[str, Any]:
    """Give the details that every audit entry about a licence carries."""
    terms = ("tenant", "concept", "name", "reference", "ends_at")
    return {term: getattr(licence, term) for term in terms}


_HEAD = select(head)


class Policies:
    """Gives the current `Policy`, and commits each change as the next version."""

    def __init__(self, database: Database, bucket: Bucket, embedder: Embedder | None) -> None:
        self.database = database
        self.embedder = embedder
        self.watermark = PolicyWatermark(database, bucket)
        self._newest = Policy(0, 0, Scope(0, (), embedder))
        self._releases: dict[str, Release] = {}
        self._known: Sequence[Notice] = ()
        self._loading = threading.Lock()

    def current(self) -> Policy:
        """The policy in force or, from a read-only database, the one that was last stored."""
        if self.database.read_only:
            with self.database.read() as tx:
                return self._load(tx, tx.execute(_HEAD).one())
        while True:
            self.watermark.watch()
            with self.database.read_once() as tx:
                policy = self._read(tx, load=False)
            if not policy:
                with self.database.read() as tx:
                    policy = self._read(tx)
            if policy:
                return policy
            with self.change(SYSTEM):
                pass

    @contextmanager
    def held(self) -> Iterator[tuple[Connection, Policy]]:
        """A write transaction, and the policy that stays in force until it has committed."""
        self.watermark.watch()
        for tries in count():
            with self.database.write() as tx:
                lock(tx, "policy", shared=True)
                if policy := self._read(tx, load=tries > 0):
                    yield tx, policy
                    return
            self.current()  # Whatever is slow to load, load it without the lock.

    @contextmanager
    def change(self, by: Actor, *, despite: RestoreConflict | None = None) -> Iterator[Change]:
        """Open the transaction that makes the next version. It excludes every `held` one."""
        # A restored database must not catch up with the watermark by changes of its own.
        store_answers = despite or self.watermark.check()
        with self.database.write() as tx:
            lock(tx, "policy")
            row, moment = tx.execute(_HEAD).one(), now(tx)
            version = max(row.version, despite.store_version if despite else 0)
            dates = Change(tx, SYSTEM, version + 1, moment)
            # A restored database's dates wait: what is due in it may since have been withdrawn.
            if row.next_date and row.next_date <= moment and not despite:
                apply_dates(dates)
                dates.seal()
            known = [*self._newest.scope.notices]
            change = Change(tx, by, dates.version + bool(dates.parts), moment, known)
            yield change
            change.seal()
            if "hierarchy" in change.parts:
                self._known = known
        if despite:
            self.watermark.accept()
        if store_answers:
            self.watermark.refresh()
            for task in change.afterwards:
                task()

    def seconds_to_next_date(self) -> float | None:
        """Give the time until a notice takes effect or a licence ends, if any is still to."""
        with self.database.read() as tx:
            date, moment = tx.scalar(select(head.c.next_date)), now(tx)
        return (date - moment).total_seconds() if date and date > moment else None

    def releases(self, tx: Connection) -> dict[str, Release]:
        """Give the releases that are in force in a transaction, by their models' fingerprints."""
        self._releases = found = releases_in_force(tx, self._releases)
        return found

    def _read(self, tx: Connection, *, load: bool = True) -> Policy | None:
        """The policy, or None if a date is due, it went backwards, or it is new and not `load`."""
        seen = self._newest
        row = tx.execute(_HEAD).one()
        if row.next_date and row.next_date <= now(tx):
            return None
        if row.version == seen.version:
            return seen
        if not load:
            return None
        with self._loading:
            if row.version < seen.version:
                self._newest = Policy(0, 0, Scope(0, (), self.embedder))
                self.watermark.distrust()
                return None
            if row.version == self._newest.version:
                return self._newest
            policy = self._load(tx, row)
            self._newest = max(self._newest, policy, key=lambda p: p.version)
            return policy

    def _load(self, tx: Connection, row: Row[Any]) -> Policy:
        seen, releases = self._newest, self.releases(tx)
        if seen.scope_version == row.scope_version:
            return replace(seen, version=row.version, releases=releases)
        scope = seen.scope
        listed, self._known = load(tx, live(), [*scope.notices, *self._known]), ()
        active = select(licences).filter_by(status="active").order_by(licences.c.granted_at)
        grants = {
            r.id: Grant(r.id, r.tenant, r.reference, Anchor(r.concept, r.granted_at))
            for r in tx.execute(active)
        }
        corrections = seen.corrections
        corrected = corrections.version != row.corrections_version
        made = read_corrections(tx) if corrected else corrections.made
        anchors = [grant.anchor for grant in grants.values()] + [each.anchor for each in made]
        anchors += [Anchor.of_alias(notice) for notice in listed if notice.kind == "alias"]
        lineage = seen.lineage.read(tx, anchors, listed)
        if scope.version != row.hierarchy_version:
            scope = Scope(row.hierarchy_version, listed, self.embedder, scope, lineage)
        if corrected or scope is not seen.scope:
            versions = row.corrections_version, row.stricter_version
            corrections = Corrections(*versions, made, scope.in_force, lineage)
        parts = scope, lineage, grants, releases, corrections
        return Policy(row.version, row.scope_version, *parts).under(scope)
