from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from dyme_service.api.policy_routes.wire import Limit, Offset, attachment, media
from dyme_service.audit.chain import AuditEntry, Verdict
from dyme_service.audit.export import ExportFormat, export
from dyme_service.web.auth import DeskDep, Reader

router = APIRouter(prefix="/audit", tags=["audit"])
MEDIA = {"jsonl": "application/x-ndjson", "csv": "text/csv"}


@router.get("")
def list_audit_entries(
    actor: Reader, desk: DeskDep, subject: str | None = None, limit: Limit = 100, offset: Offset = 0
) -> list[AuditEntry]:
    """Newest first. `subject` is the id of a notice, licence, release, review or key."""
    return desk.audit.newest(limit, offset, subject)


@router.get("/export", response_class=StreamingResponse, responses=media(*MEDIA.values()))
def export_audit(actor: Reader, desk: DeskDep, format: ExportFormat = "jsonl") -> StreamingResponse:
    headers = attachment(f"dyme-audit.{format}")
    return StreamingResponse(export(desk.audit, format), media_type=MEDIA[format], headers=headers)


@router.get("/verify")
def verify_audit(
    actor: Reader,
    desk: DeskDep,
    head: Annotated[
        str | None, Query(pattern="^[0-9a-f]{64}$", description="That of an earlier export.")
    ] = None,
) -> Verdict:
    """Check the chain of hashes. Only a `head` can show that its tail was cut."""
    return desk.audit.verify([head] if head else [])
