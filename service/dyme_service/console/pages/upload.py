"""Uploading a list: the form, its preview, and the confirmation that puts it in force."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Form, Response, UploadFile

from dyme.concepts.concept import Action
from dyme.concepts.lists import BadList
from dyme.concepts.lists.references import latest
from dyme.pictures import BadPicture
from dyme_adapters.errors import DymeError
from dyme_service.console.context import Officer, PageContext, go
from dyme_service.console.dates import moment_of
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.errors import Invalid
from dyme_service.fields import moment
from dyme_service.jobs.problem import Problem
from dyme_service.policy.notices.notice import Submission
from dyme_service.policy.notices.pending_uploads import PendingUploads
from dyme_service.policy.notices.service import Notices
from dyme_service.web.dependencies import ConceptsDep, NoticesDep, UploadsDep
from dyme_service.web.uploads import PictureFiles, carries_notice, pictures_in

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
    """The id of the pending upload whose file is used unless another is chosen."""
    action: Annotated[Action, Form()] = "erase"

    @classmethod
    def of(cls, submission: Submission, draft: str) -> "UploadForm":
        at = submission.effective_at
        day, time = (f"{at:%Y-%m-%d}", f"{at:%H:%M}") if at else ("", "")
        replaces, action = submission.replaces or "", submission.action or "erase"
        return cls(submission.reference, submission.claimant, day, time, replaces, draft, action)

    def on(self, chosen: Submission) -> Submission:
        at = moment_of("effective_at", self.day, self.time)
        return replace(
            chosen,
            reference=self.reference,
            claimant=self.claimant,
            effective_at=at and moment("effective_at", at),
            replaces=self.replaces or None,
            action=self.action,
        )


@router.get("")
def upload_form(
    context: Officer, notices: NoticesDep, uploads: UploadsDep, draft: str = "", amend: str = ""
) -> Response:
    form = UploadForm()
    if draft:
        form = UploadForm.of(uploads.get(draft, context.actor), draft)
    elif amend:
        notice = notices.get(amend)
        form = UploadForm(
            notice.reference, notice.claimant, replaces=notice.id, action=notice.action
        )
    return _form_page(context, notices, uploads, context.prefilled(form))


@router.post("")
@carries_notice
def keep_upload(
    context: Officer,
    notices: NoticesDep,
    uploads: UploadsDep,
    form: Annotated[UploadForm, Depends()],
    file: UploadFile | None = None,
    pictures: PictureFiles = None,
) -> Response:
    chosen = uploads.get(form.draft, context.actor) if form.draft else Submission(b"", "")
    if file and file.filename:
        data = file.file.read(notices.limits.max_bytes + 1)
        chosen = replace(chosen, file=data, filename=file.filename)
    elif not form.draft:
        missing = Invalid("file", "Choose the list's file.")
        return _form_page(context, notices, uploads, form, missing)
    try:
        added = pictures_in(pictures, notices.limits)
        chosen = replace(chosen, pictures=latest([*chosen.pictures, *added]))
        return go(f"/upload/{uploads.keep(form.on(chosen), context.actor)}")
    except (Invalid, BadPicture, BadList) as error:
        form = replace(form, draft=uploads.keep(chosen, context.actor))
        return _form_page(context, notices, uploads, form, error)


@router.get("/{draft}")
def preview_upload(
    draft: str,
    context: Officer,
    notices: NoticesDep,
    uploads: UploadsDep,
    concepts: ConceptsDep,
    page: PageNumber = 1,
) -> Response:
    submission = uploads.get(draft, context.actor)
    try:
        preview = notices.preview(submission)
    except DymeError as error:
        return _form_page(context, notices, uploads, UploadForm.of(submission, draft), error)
    return context.page(
        "preview.html",
        draft=draft,
        submission=submission,
        later=preview.scheduled,
        amended=submission.replaces and notices.get(submission.replaces),
        preview=preview,
        covered={concept.id for concept in preview.covered},
        page=page_of(concepts.statuses().after_upload(preview), page),
    )


@router.post("/{draft}")
def confirm_upload(
    draft: str, context: Officer, notices: NoticesDep, uploads: UploadsDep
) -> Response:
    notice = notices.upload(uploads.get(draft, context.actor), context.actor)
    return go(f"/notices/{notice.id}", done="repeated" if notice.repeated else "uploaded")


def _form_page(
    context: PageContext,
    notices: Notices,
    uploads: PendingUploads,
    form: UploadForm,
    error: DymeError | None = None,
) -> Response:
    problem = Problem.of(error) if error else None
    draft = uploads.get(form.draft, context.actor) if form.draft else None
    return context.page(
        "upload.html",
        problem.status if problem else 200,
        form=form,
        kept=draft.filename if draft and not (problem and problem.param == "file") else None,
        kept_pictures=[picture.name for picture in draft.pictures] if draft else [],
        amendable=notices.amendable(),
        limits=notices.limits,
        problem=problem,
    )
