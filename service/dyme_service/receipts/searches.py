"""Records each search of earlier pictures: how far it has come, and what the judge has found.

A worker leases a search for one short step, and the step's matches are committed with its new
position. So searches take turns, and one that loses its worker goes on where it was.
"""

from collections.abc import Collection, Container, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, insert, select, update

from dyme.concepts.lists.references import ReferencePicture
from dyme_adapters.canonical import digest_of
from dyme_service.db.database import Database, lock, now
from dyme_service.db.search_tables import matches, searches
from dyme_service.db.tables import receipts, reference_pictures
from dyme_service.jobs.records import from_record, to_record
from dyme_service.policy.notices.notice import Notice, NoticeRecord, listing, read_listing
from dyme_service.policy.notices.pictures import keep_pictures
from dyme_service.receipts.embeddings import delivered_by

MAX_AHEAD = 1000
"""The most concepts of a list that is searched for before it is in force. Each must be embedded."""
PREVIEW_LIFETIME = timedelta(hours=1)
AGAIN = "/verified"
"""Ends the id of a notice's second search, made with the examples that verification gives."""


@dataclass(frozen=True)
class Search:
    """What one search has covered. Each picture that it has passed is in exactly one count."""

    until: datetime
    """It covers the pictures made up to this moment."""
    after: tuple[datetime, str] | None = None
    """The time and id of the last receipt that it has passed."""
    finished_at: datetime | None = None
    searched: int = 0
    expired: int = 0
    other_judge: int = 0
    never_kept: int = 0
    damaged: int = 0
    judges: tuple[str, ...] = ()
    false_alarms: float = 0
    unsought: tuple[str, ...] = ()
    """The names of the concepts that the judge is not known to recognise."""
    unverified: bool = False
    """Whether it ran before the list's adapters were all verified, and so is to be repeated."""


@dataclass(frozen=True)
class Shown:
    id: str
    name: str
    score: float
    """A multiple of the judge's threshold."""


@dataclass(frozen=True)
class Match:
    """An earlier picture in which the judge saw concepts of a notice, the clearest first."""

    receipt_id: str
    created_at: datetime
    tenant: str
    user: str | None
    shows: Sequence[Shown]


class Lease(NamedTuple):
    id: str
    leased_until: datetime
    search: Search


def search_of(notice: NoticeRecord) -> tuple[str, datetime]:
    """A notice's search, by its id and `until`. A scheduled notice has another on its date."""
    if notice.status == "scheduled" or (notice.ended_at and notice.ended_at < notice.effective_at):
        return f"{notice.id}/scheduled", notice.received_at
    return notice.id, notice.effective_at


@dataclass(frozen=True)
class Searches:
    """Starts searches, leases them to workers, and reads what they have recorded."""

    database: Database
    lease_seconds: float

    def find(self, id: str, until: datetime) -> Search:
        """A search as far as it has come. With no picture to search, it has finished."""
        with self.database.read_once() as tx:
            if search := _read(tx, id):
                return search
            return Search(until, finished_at=None if _any_made(tx, None, until) else until)

    def has_begun(self, id: str) -> bool:
        with self.database.read_once() as tx:
            return _read(tx, id) is not None

    def matches(self, id: str) -> list[Match]:
        query = select(*matches.c[*Match.__annotations__]).filter_by(search_id=id)
        with self.database.read_once() as tx:
            rows = tx.execute(query).all()
        return [
            Match(**{**row._asdict(), "shows": [Shown(**s) for s in row.shows]}) for row in rows
        ]

    def start(self, id: str, until: datetime) -> None:
        """Begin a notice's search, unless it has begun or has no picture to search."""
        with self.database.write() as tx:
            _open(tx, id, until)

    def preview(self, notice: Notice, pictures: Sequence[ReferencePicture], version: int) -> str:
        """Begin the search for an unconfirmed list, or take in the pictures made since it ended.

        The same list under the same `version` of the policy has the same search, whose id this is.
        """
        listed, until = listing(notice.hierarchy, ()), notice.received_at
        id = digest_of(f"{version} {notice.replaces} {listed}".encode())
        with self.database.write() as tx:
            row = update(searches).filter_by(id=id)
            if _open(tx, id, until):
                record = NoticeRecord(*(vars(notice)[f] for f in NoticeRecord.__annotations__))
                tx.execute(row.values(notice=to_record(record), listing=listed))
                keep_pictures(tx, id, pictures)
            elif (last := _read(tx, id)) and last.finished_at and _any_made(tx, last.until, until):
                more = to_record(replace(last, until=until, finished_at=None))
                tx.execute(row.values(record=more, leased_until=until))
            tx.execute(row.values(previewed_at=until))
        return id

    def start_pass(self, prefix: str, version: str) -> str:
        """Begin a pass over all pictures so far, in place of other versions', and give its id."""
        id = prefix + version
        others = searches.c.id.startswith(prefix) & (searches.c.id != id)
        with self.database.write() as tx:
            _open(tx, id, now(tx))
            tx.execute(delete(searches).where(others))
        return id

    def lease(self, live: Container[str]) -> Lease | None:
        """Take the search that has waited longest, among previews and those with these ids."""
        waiting = select(searches.c.id, searches.c.previewed_at).order_by(searches.c.leased_until)
        with self.database.read_once() as tx:
            rows = tx.execute(waiting.where(searches.c.leased_until <= now(tx))).all()
        leases = (self.take(id) for id, previewed in rows if previewed or id in live)
        return next(filter(None, leases), None)

    def take(self, id: str) -> Lease | None:
        """Lease a search, unless it has finished or another worker holds it."""
        with self.database.write() as tx:
            moment = now(tx)
            end = moment + timedelta(seconds=self.lease_seconds)
            free = update(searches).filter_by(id=id).where(searches.c.leased_until <= moment)
            record = tx.scalar(free.values(leased_until=end).returning(searches.c.record))
        return Lease(id, end, from_record(Search, record)) if record else None

    def previewed(self, id: str) -> Notice:
        """The unconfirmed notice that a preview's search is for."""
        query = select(searches.c.notice, searches.c.listing).filter_by(id=id)
        with self.database.read_once() as tx:
            record, listed = tx.execute(query).one()
        notice = from_record(NoticeRecord, record)
        return Notice(**vars(notice), hierarchy=read_listing(notice.id, listed)[0], warnings=())

    def advance(self, lease: Lease, search: Search, found: Collection[Match], done: bool) -> None:
        """Commit a step and give the lease back, unless another worker has taken it over."""
        held = update(searches).filter_by(id=lease.id, leased_until=lease.leased_until)
        with self.database.write() as tx:
            moment = now(tx)
            record = to_record(replace(search, finished_at=moment if done else None))
            step = held.values(record=record, leased_until=None if done else moment)
            if tx.execute(step).rowcount and found:
                tx.execute(insert(matches).values(search_id=lease.id), [*map(asdict, found)])

    def expire_previews(self) -> None:
        with self.database.write() as tx:
            old = delete(searches).where(searches.c.previewed_at < now(tx) - PREVIEW_LIFETIME)
            for id in tx.scalars(old.returning(searches.c.id)).all():
                tx.execute(delete(matches).filter_by(search_id=id))
                tx.execute(delete(reference_pictures).filter_by(owner=id))


def _read(tx: Connection, id: str) -> Search | None:
    record = tx.scalar(select(searches.c.record).filter_by(id=id))
    return from_record(Search, record) if record else None


def _open(tx: Connection, id: str, until: datetime) -> bool:
    """Insert a search, if it is new and there is a picture to search."""
    lock(tx, "searches")
    if new := not _read(tx, id) and _any_made(tx, None, until):
        record = to_record(Search(until))
        tx.execute(insert(searches).values(id=id, record=record, leased_until=now(tx)))
    return new


def _any_made(tx: Connection, since: datetime | None, until: datetime) -> bool:
    made = exists().where(delivered_by(until))
    return bool(tx.scalar(select(made.where(receipts.c.created_at > since) if since else made)))
