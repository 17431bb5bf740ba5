"""Entering a list as a notice, inside a policy change."""

import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.canonical import digest_of
from dyme_service.db.tables import notice_files, notices
from dyme_service.errors import Conflict, Invalid
from dyme_service.policy.notices.notice import LIVE, Submission, listing, load
from dyme_service.policy.notices.pictures import keep_pictures
from dyme_service.policy.policies import Change, supersede


@dataclass(frozen=True)
class ParsedNotice:
    """A submission that has been checked and read."""

    submission: Submission
    hierarchy: Hierarchy
    warnings: tuple[str, ...] = ()

    def adds_nothing_to(self, earlier: Hierarchy) -> bool:
        """Whether the same file came before with these pictures and this action too."""

        def extras(listed: Hierarchy) -> list[object]:
            marked = (c for c in listed.values() if c.pictures or c.action == "refuse")
            return [(c.id, c.pictures, c.action) for c in marked]

        return extras(self.hierarchy) == extras(earlier)


def twin_of(change: Change, parsed: ParsedNotice) -> str | None:
    """The live notice that already does all that this one would."""
    submission = parsed.submission
    same = select(notices).filter_by(
        digest=digest_of(submission.file),
        reference=submission.reference,
        claimant=submission.claimant,
    )
    wanted = max(submission.effective_at or change.now, change.now)
    for notice in load(change.tx, same.where(notices.c.status.in_(LIVE))):
        covers = notice.effective_at <= wanted and submission.replaces in (None, notice.replaces)
        if covers and parsed.adds_nothing_to(notice.hierarchy):
            return notice.id
    return None


def enter(change: Change, parsed: ParsedNotice) -> str:
    """Record a notice. A date in the past means now: the record claims nothing earlier."""
    tx, submission, notice_id = change.tx, parsed.submission, f"ntc_{secrets.token_hex(8)}"
    if submission.replaces:
        check_amendable(tx, submission.replaces)
    effective_at = max(submission.effective_at or change.now, change.now)
    scheduled = effective_at > change.now
    facts = {
        "kind": submission.kind,
        "filename": submission.filename,
        "digest": digest_of(submission.file),
        "reference": submission.reference,
        "claimant": submission.claimant,
        "effective_at": effective_at,
        "replaces": submission.replaces,
        "action": submission.action or "erase",
    }
    entry = insert(notices).values(
        id=notice_id,
        status="scheduled" if scheduled else "in_force",
        policy_version=change.version,
        received_at=change.now,
        received_by=str(change.by),
        **facts,
    )
    tx.execute(entry)
    keep_files(tx, notice_id, parsed)
    if submission.pictures:
        facts["pictures"] = {each.name: each.digest for each in submission.pictures}
    leaves = len(parsed.hierarchy.leaves)
    change.record("hierarchy", "notice.received", notice_id, concepts=leaves, **facts)
    # What is in force stays so until the amendment's own date.
    ending = ("scheduled",) if scheduled else LIVE
    supersede(change, submission.replaces, notice_id, change.now, ending)
    return notice_id


def keep_files(tx: Connection, notice_id: str, parsed: ParsedNotice) -> None:
    """Store a notice's file, the list that was read from it, and its pictures."""
    read, file = listing(parsed.hierarchy, parsed.warnings), parsed.submission.file
    tx.execute(insert(notice_files).values(notice_id=notice_id, listing=read, original=file))
    keep_pictures(tx, notice_id, parsed.submission.pictures)


def check_amendable(tx: Connection, notice_id: str) -> None:
    live = select(notices.c.id).where(notices.c.status.in_(LIVE))
    if not tx.scalar(live.where(notices.c.id == notice_id)):
        raise Invalid("replaces", "replaces must be the id of a notice that has not ended.")
    if waiting := tx.scalar(live.where(notices.c.replaces == notice_id)):
        raise Conflict(f"An amendment is already scheduled. Amend notice {waiting} instead.")
