"""The way out for a database that is behind the store."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from dyme_adapters.canonical import digest_of
from dyme_service.auth.actor import Actor
from dyme_service.policy.notices.notice import Submission
from dyme_service.policy.notices.recording import enter, twin_of
from dyme_service.policy.notices.service import Notices
from dyme_service.policy.policies import Policies
from dyme_service.policy.watermark import MarkedList, RestoreConflict


def still_missing(conflict: RestoreConflict, files: Sequence[Submission]) -> list[MarkedList]:
    given = {digest_of(submission.file) for submission in files}
    return [lost for lost in conflict.missing if lost.digest not in given]


def recover(
    policies: Policies,
    notices: Notices,
    conflict: RestoreConflict,
    files: Sequence[Submission],
    by: Actor,
) -> int:
    """Put the lost lists back and resume, in one version, so that nothing is served between."""
    lists = [notices.read(s) for file in files for s in _as_first_given(file, conflict)]
    with policies.change(by, despite=conflict) as change:
        for parsed in lists:
            if not twin_of(change, parsed):
                enter(change, parsed)
        change.record(
            "hierarchy",
            "policy.recovered",
            "policy",
            database_version=conflict.database_version,
            store_version=conflict.store_version,
            abandoned=[vars(lost) for lost in still_missing(conflict, files)],
        )
    return change.version


def _as_first_given(file: Submission, conflict: RestoreConflict) -> list[Submission]:
    """A lost file with each reference, claimant and date that the watermark has for it."""
    digest = digest_of(file.file)
    return [
        replace(
            file,
            reference=lost.reference,
            claimant=lost.claimant,
            effective_at=datetime.fromisoformat(lost.effective_at),
        )
        for lost in conflict.missing
        if lost.digest == digest
    ] or [file]
