"""The pages that show, verify and export the audit log."""

import re
from functools import partial

from fastapi import Response

from dyme_service.audit.export import ExportFormat
from dyme_service.console.context import Reader
from dyme_service.console.paging import PageNumber, page_from
from dyme_service.console.routing import console_router
from dyme_service.errors import Invalid
from dyme_service.web.dependencies import AuditDep
from dyme_service.web.responses import audit_download

router = console_router("/audit")


@router.get("")
def list_entries(
    context: Reader, audit: AuditDep, subject: str = "", page: PageNumber = 1
) -> Response:
    found = page_from(partial(audit.newest, subject=subject or None), page)
    return context.page("audit.html", subject=subject, page=found, head=audit.head())


@router.get("/verify")
def verify_log(context: Reader, audit: AuditDep, head: str = "") -> Response:
    head = "".join(head.split()).lower()  # A hash copied from a printed page has line breaks.
    if head and not re.fullmatch("[0-9a-f]{64}", head):
        raise Invalid("head", "A head is 64 letters and digits. Copy it whole from the report.")
    verdict = audit.verify([head] if head else [])
    return context.page("verdict.html", verdict=verdict, head=head)


@router.get("/export")
def export_log(context: Reader, audit: AuditDep, format: ExportFormat = "jsonl") -> Response:
    return audit_download(audit, format)
