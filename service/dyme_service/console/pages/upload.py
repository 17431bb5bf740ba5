"""Uploading a list: the form, its preview, and the confirmation that puts it in force."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Form, Response, UploadFile

from dyme_adapters.errors import DymeError
from dyme_service.console.context import Officer, PageContext, go
from dyme_service.console.dates import moment_of
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.db.database import now
from dyme_service.errors import Invalid
from dyme_service.fields import moment
from dyme_service.jobs.problem import Problem
from dyme_service.policy.notices.notice import Notice, Submission
from dyme_service.policy.notices.pending_uploads import PendingUploads

router = console_router("/upload")


@dataclass(frozen=True)
class UploadForm:
    """The form as it was typed, so that a mistake loses none of it."""

    reference: Annotated[str, Form()] = ""
    claimant: Annotated[str, Form()] = ""
    day: Annotated[str, Form()] = ""
    time: Annotated[str, Form()] = ""
    replaces: Annotated[str, Form()] = ""
    draft: Annotated[str, Form()] = ""
    """The one whose file is used unless another is chosen."""

    @classmethod
    def of(cls, submission: Submission, draft: str) -> "UploadForm":
        at = submission.effective_at
        day, time = (f"{at:%Y-%m-%d}", f"{at:%H:%M}") if at else ("", "")
        replaces = submission.replaces or ""
        return cls(submission.reference, submission.claimant, day, time, replaces, draft)

    def on(self, chosen: Submission) -> Submission:
        at = moment_of("effective_at", self.day, self.time)
        return replace(
            chosen,
            reference=self.reference,
            claimant=self.claimant,
            effective_at=at and moment("effective_at", at),
            replaces=self.replaces or None,
        )


@router.get("")
def upload_form(context: Officer, draft: str = "", amend: str = "") -> Response:
    if draft:
        return _form(context, UploadForm.of(_drafts(context).get(draft), draft))
    if amend:
        notice = context.desk.notices.get(amend)
        return _form(context, UploadForm(notice.reference, notice.claimant, replaces=notice.id))
    return _form(context, UploadForm())


@router.post("")
def keep_upload(
    context: Officer, entries: Annotated[UploadForm, Depends()], file: UploadFile | None = None
) -> Response:
    drafts = _drafts(context)
    if file and file.filename:
        chosen = Submission(
            file.file.read(context.desk.notices.limits.max_bytes + 1), file.filename
        )
    elif entries.draft:
        chosen = drafts.get(entries.draft)
    else:
        return _form(context, entries, Problem.of(Invalid("file", "Choose the list's file.")))
    try:
        return go(f"/upload/{drafts.keep(entries.on(chosen))}")
    except Invalid as error:
        return _form(context, replace(entries, draft=drafts.keep(chosen)), Problem.of(error))


@router.get("/{draft}")
def preview_upload(draft: str, context: Officer, page: PageNumber = 1) -> Response:
    submission = _drafts(context).get(draft)
    try:
        preview = context.desk.previews.of(submission)
    except DymeError as error:
        return _form(context, UploadForm.of(submission, draft), Problem.of(error))
    with context.desk.database.read() as tx:
        later = submission.effective_at is not None and submission.effective_at > now(tx)
    return context.page(
        "preview.html",
        draft=draft,
        submission=submission,
        later=later,
        amended=submission.replaces and context.desk.notices.get(submission.replaces),
        preview=preview,
        covered={concept.id for concept in preview.covered},
        page=page_of(preview.concepts, page),
    )


@router.post("/{draft}")
def confirm_upload(draft: str, context: Officer) -> Response:
    notices = context.desk.notices
    notice = notices.upload(_drafts(context).get(draft), context.actor)
    repeated = notice.warnings != notices.get(notice.id).warnings
    return go(f"/notices/{notice.id}", done="repeated" if repeated else "uploaded")


def _form(context: PageContext, entries: UploadForm, problem: Problem | None = None) -> Response:
    usable = entries.draft and not (problem and problem.param == "file")
    return context.page(
        "upload.html",
        problem.status if problem else 200,
        entries=entries,
        kept=_drafts(context).get(entries.draft).filename if usable else None,
        amendable=_amendable(context),
        limits=context.desk.notices.limits,
        problem=problem,
    )


def _amendable(context: PageContext) -> list[Notice]:
    return [n for n in reversed(context.desk.policies.current().scope.notices) if n.kind == "list"]


def _drafts(context: PageContext) -> PendingUploads:
    return PendingUploads(context.desk.database, context.actor)
