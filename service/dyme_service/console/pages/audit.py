"""The audit log: to read, to verify and to take away."""

import re
from functools import partial

from fastapi import Response
from fastapi.responses import StreamingResponse

from dyme_service.api.policy_routes.audit import MEDIA
from dyme_service.api.policy_routes.wire import attachment
from dyme_service.audit.export import ExportFormat, export
from dyme_service.console.context import Reader
from dyme_service.console.paging import PageNumber, page_from
from dyme_service.console.routing import console_router
from dyme_service.errors import Invalid

router = console_router("/audit")


@router.get("")
def list_entries(context: Reader, subject: str = "", page: PageNumber = 1) -> Response:
    audit = context.desk.audit
    found = page_from(partial(audit.newest, subject=subject or None), page)
    return context.page("audit.html", subject=subject, page=found, head=audit.head())


@router.get("/verify")
def verify_log(context: Reader, head: str = "") -> Response:
    head = "".join(head.split()).lower()  # A hash copied from a printed page has line breaks.
    if head and not re.fullmatch("[0-9a-f]{64}", head):
        raise Invalid("head", "A head is 64 letters and digits. Copy it whole from the report.")
    verdict = context.desk.audit.verify([head] if head else [])
    return context.page("verdict.html", verdict=verdict, head=head)


@router.get("/export")
def export_log(context: Reader, format: ExportFormat = "jsonl") -> Response:
    headers = attachment(f"dyme-audit.{format}")
    lines = export(context.desk.audit, format)
    return StreamingResponse(lines, media_type=MEDIA[format], headers=headers)
