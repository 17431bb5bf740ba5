"""The way out for a database that is behind the store."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from dyme_adapters.canonical import digest_of
from dyme_service.policy.actor import Actor
from dyme_service.policy.desk import Desk
from dyme_service.policy.intake import enter, twin_of
from dyme_service.policy.marker import Gap, MarkedList
from dyme_service.policy.notice import Submission


def still_missing(gap: Gap, files: Sequence[Submission]) -> list[MarkedList]:
    given = {digest_of(submission.file) for submission in files}
    return [lost for lost in gap.missing if lost.digest not in given]


def recover(desk: Desk, gap: Gap, files: Sequence[Submission], by: Actor) -> int:
    """Put the lost lists back and resume, in one version, so that nothing is served between."""
    drafts = [desk.notices.read(s) for file in files for s in _as_first_given(file, gap)]
    with desk.policies.change(by, despite=gap) as change:
        for draft in drafts:
            if not twin_of(change, draft.submission):
                enter(change, draft)
        change.record(
            "hierarchy",
            "policy.recovered",
            "policy",
            database_version=gap.database_version,
            store_version=gap.store_version,
            abandoned=[vars(lost) for lost in still_missing(gap, files)],
        )
    return change.version


def _as_first_given(file: Submission, gap: Gap) -> list[Submission]:
    """The marker remembers the reference, claimant and date that each list came with."""
    digest = digest_of(file.file)
    return [
        replace(
            file,
            reference=lost.reference,
            claimant=lost.claimant,
            effective_at=datetime.fromisoformat(lost.effective_at),
        )
        for lost in gap.missing
        if lost.digest == digest
    ] or [file]
