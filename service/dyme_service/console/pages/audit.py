"""The audit log: to read, to verify and to take away."""

import re
from functools import partial

from fastapi import Response
from fastapi.responses import StreamingResponse

from dyme_service.api.policy_routes.audit import MEDIA
from dyme_service.api.policy_routes.wire import attachment
from dyme_service.console.paging import PageNumber, page_from
from dyme_service.console.routing import console_router
from dyme_service.console.visit import Reader
from dyme_service.policy.audit_export import ExportFormat, export
from dyme_service.policy.errors import Invalid

router = console_router("/audit")


@router.get("")
def list_entries(visit: Reader, subject: str = "", page: PageNumber = 1) -> Response:
    audit = visit.desk.audit
    found = page_from(partial(audit.newest, subject=subject or None), page)
    return visit.page("audit.html", subject=subject, page=found, head=audit.head())


@router.get("/verify")
def verify_log(visit: Reader, head: str = "") -> Response:
    head = "".join(head.split()).lower()  # A hash copied from a printed page has line breaks.
    if head and not re.fullmatch("[0-9a-f]{64}", head):
        raise Invalid("head", "A head is 64 letters and digits. Copy it whole from the report.")
    verdict = visit.desk.audit.verify([head] if head else [])
    return visit.page("verdict.html", verdict=verdict, head=head)


@router.get("/export")
def export_log(visit: Reader, format: ExportFormat = "jsonl") -> Response:
    headers = attachment(f"dyme-audit.{format}")
    lines = export(visit.desk.audit, format)
    return StreamingResponse(lines, media_type=MEDIA[format], headers=headers)
