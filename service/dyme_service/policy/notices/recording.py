"""Stores a parsed takedown list as a notice with its audit entry, and detects duplicate uploads."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from sqlalchemy import Connection, insert

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.canonical import digest_of
from dyme_service.db.tables import notice_files, notices
from dyme_service.policy.notices.notice import Notice, NoticeRecord, Submission, listing, with_lists
from dyme_service.policy.notices.pictures import keep_pictures
from dyme_service.policy.notices.seals import seals
from dyme_service.policy.notices.transitions import amendments, receive
from dyme_service.policy.policies import Change

_AUDITED = (
    "kind",
    "filename",
    "digest",
    "reference",
    "claimant",
    "effective_at",
    "replaces",
    "action",
)


@dataclass(frozen=True)
class ParsedNotice:
    """An uploaded takedown list that has been validated and parsed, but not yet stored."""

    submission: Submission
    hierarchy: Hierarchy
    warnings: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        return digest_of(self.submission.file)

    @cached_property
    def listing(self) -> str:
        """The parsed list as JSON. It is slow for a long list, so read it before locking."""
        return listing(self.hierarchy, self.warnings)

    @cached_property
    def seals(self) -> dict[str, str]:
        """The hashes of the listing and the pictures, for the audit log. They are slow too."""
        return seals(self.listing, self.submission.pictures)

    def notice(self, version: int, now: datetime, by: str) -> Notice:
        """Build the notice to store. An effective date in the past is recorded as `now`."""
        given, effective_at = self.submission, self._date(now)
        return Notice(
            number=0,
            id=f"ntc_{secrets.token_hex(8)}",
            kind=given.kind,
            status="scheduled" if effective_at > now else "in_force",
            policy_version=version,
            filename=given.filename,
            digest=self.digest,
            reference=given.reference,
            claimant=given.claimant,
            received_at=now,
            received_by=by,
            effective_at=effective_at,
            ended_at=None,
            replaces=given.replaces,
            replaced_by=None,
            action=given.action or "erase",
            amends=None,
            hierarchy=self.hierarchy,
            warnings=self.warnings,
        )

    def twin_among(
        self, candidates: Iterable[Notice], live: Sequence[NoticeRecord], now: datetime
    ) -> Notice | None:
        """Find a notice among `candidates` of which this upload would be a duplicate."""
        given, date = self.submission, self._date(now)
        for notice in candidates:
            if (
                (notice.digest, notice.reference, notice.claimant)
                == (self.digest, given.reference, given.claimant)
                and given.replaces in (None, notice.replaces)
                and notice.effective_at <= date
                and all(date < later.effective_at for later in amendments(live, notice))
                and self.adds_nothing_to(notice.hierarchy)
            ):
                return notice
        return None

    def adds_nothing_to(self, earlier: Hierarchy) -> bool:
        """Whether an `earlier` parse of this file has the same pictures and refusals."""

        def extras(listed: Hierarchy) -> list[object]:
            marked = (c for c in listed.values() if c.pictures or c.action == "refuse")
            return [(c.id, c.pictures, c.action) for c in marked]

        return extras(self.hierarchy) == extras(earlier)

    def _date(self, now: datetime) -> datetime:
        return max(self.submission.effective_at or now, now)


def twin_of(change: Change, parsed: ParsedNotice) -> str | None:
    """Return the id of a scheduled or in-force notice that this upload duplicates, if any."""
    digest, live = parsed.digest, change.live()
    alike = with_lists(change.tx, (n for n in live if n.digest == digest), change.known)
    twin = parsed.twin_among(alike, live, change.now)
    return twin.id if twin else None


def enter(change: Change, parsed: ParsedNotice) -> str:
    """Store a new notice with its audit entry, end those that it replaces, and return its id."""
    tx, submission = change.tx, parsed.submission
    notice = parsed.notice(change.version, change.now, str(change.by))
    _, *replaced = receive(change.live(), notice)
    row = {column.name: getattr(notice, column.name) for column in notices.c}
    del row["number"]
    tx.execute(insert(notices).values(row))
    keep_files(tx, notice.id, parsed)
    facts = {name: row[name] for name in _AUDITED} | parsed.seals
    if submission.pictures:
        facts["pictures"] = {each.name: each.digest for each in submission.pictures}
    leaves = len(parsed.hierarchy.leaves)
    change.record("hierarchy", "notice.received", notice.id, concepts=leaves, **facts)
    change.store(replaced)
    change.known.append(notice)
    return notice.id


def alias_terms(listing: Concept) -> dict[str, object]:
    """Give the details that the audit log records when an alias is added or withdrawn."""
    context = bool(listing.context_aliases)
    return {"concept": listing.id, "alias": listing.aliases[0], "context": context}


def keep_files(tx: Connection, notice_id: str, parsed: ParsedNotice) -> None:
    """Store a notice's file, the list that was read from it, and its pictures."""
    files = {"listing": parsed.listing, "original": parsed.submission.file}
    tx.execute(insert(notice_files).values(notice_id=notice_id, **files))
    keep_pictures(tx, notice_id, parsed.submission.pictures)
