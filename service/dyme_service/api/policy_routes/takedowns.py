from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from dyme_service.api.policy_routes.takedown_models import DryRun, Takedown, TakedownTimeline
from dyme_service.api.policy_routes.wire import Limit, Offset, attachment, media
from dyme_service.policy.notices.notice import Submission
from dyme_service.web.auth import DeskDep, Officer, Reader

router = APIRouter(prefix="/takedowns", tags=["takedowns"])
BYTES = "application/octet-stream"


@router.post("", status_code=201, responses={200: {"model": DryRun, "description": "A dry run"}})
def upload_takedown(
    actor: Officer,
    desk: DeskDep,
    response: Response,
    file: UploadFile,
    reference: Annotated[str, Form()] = "",
    claimant: Annotated[str, Form()] = "",
    effective_at: Annotated[datetime | None, Form(description="UTC if it has no zone.")] = None,
    replaces: Annotated[str | None, Form(description="The notice that this one amends.")] = None,
    dry_run: bool = False,
    dry_run_field: Annotated[bool, Form(alias="dry_run", description="As in the query.")] = False,
) -> Takedown | DryRun:
    """Put a list in force. Once this is answered, no image leaves without it."""
    data = file.file.read(desk.notices.limits.max_bytes + 1)
    submission = Submission(data, file.filename or "", reference, claimant, effective_at, replaces)
    if dry_run or dry_run_field:
        response.status_code = 200
        return DryRun.of(desk.previews.of(submission))
    return Takedown.of(desk.notices.upload(submission, actor), desk.concepts.states())


@router.get("")
def list_takedowns(
    actor: Reader, desk: DeskDep, limit: Limit = 100, offset: Offset = 0
) -> list[Takedown]:
    """Newest first, with those that have ended."""
    notices, states = desk.notices.newest(limit, offset), desk.concepts.states()
    return [Takedown.of(notice, states) for notice in notices]


@router.get("/{notice_id}")
def get_takedown(notice_id: str, actor: Reader, desk: DeskDep) -> Takedown:
    return Takedown.of(desk.notices.get(notice_id), desk.concepts.states())


@router.post("/{notice_id}/withdraw")
def withdraw_takedown(notice_id: str, actor: Officer, desk: DeskDep) -> Takedown:
    """Lift what no other notice covers."""
    return Takedown.of(desk.notices.withdraw(notice_id, actor), desk.concepts.states())


@router.get("/{notice_id}/timeline")
def get_takedown_timeline(notice_id: str, actor: Reader, desk: DeskDep) -> TakedownTimeline:
    """When each concept was erased, and what verification saw."""
    return TakedownTimeline.of(desk.concepts.timeline(desk.notices.get(notice_id)))


@router.get("/{notice_id}/file", response_class=Response, responses=media(BYTES))
def get_takedown_file(notice_id: str, actor: Reader, desk: DeskDep) -> Response:
    """The list, byte for byte as it was uploaded."""
    notice = desk.notices.get(notice_id)
    headers = attachment(notice.filename)
    return Response(desk.notices.original(notice), media_type=BYTES, headers=headers)
