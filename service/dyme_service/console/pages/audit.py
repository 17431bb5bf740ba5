"""The pages that show, verify and export the audit log."""

import re
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Response

from dyme_service.audit.export import ExportFormat
from dyme_service.audit.log import AuditLog
from dyme_service.console.context import Auditor
from dyme_service.console.paging import PageNumber, page_from
from dyme_service.console.routing import DOWNLOAD, console_router
from dyme_service.console.wording import ACTIONS
from dyme_service.errors import Invalid
from dyme_service.jobs.problem import Problem
from dyme_service.web.dependencies import AuditDep, EvidenceDep
from dyme_service.web.responses import audit_download

router = console_router("/audit")


@router.get("")
def list_entries(
    context: Auditor,
    audit: AuditDep,
    subject: str = "",
    search: Annotated[str, Query(max_length=200)] = "",
    page: PageNumber = 1,
) -> Response:
    return context.page("audit.html", typed="", **_search_results(audit, subject, search, page))


@router.get("/verify")
def verify_log(
    context: Auditor, audit: AuditDep, evidence: EvidenceDep, head: str = ""
) -> Response:
    wanted = "".join(head.split()).lower()  # A hash copied from a printed page has line breaks.
    if wanted and not re.fullmatch("[0-9a-f]{64}", wanted):
        wrong = Invalid("head", "A head is 64 letters and digits. Copy it whole from the report.")
        return context.page("audit.html", Problem.of(wrong), typed=head, **_search_results(audit))
    return context.page("verdict.html", log=evidence.check_log(wanted), head=wanted)


@router.get("/export", dependencies=DOWNLOAD)
def export_log(context: Auditor, audit: AuditDep, format: ExportFormat = "jsonl") -> Response:
    return audit_download(audit, format)


def _search_results(
    audit: AuditLog, subject: str = "", search: str = "", number: int = 1
) -> dict[str, Any]:
    """Give the variables with which `audit.html` shows one page of the matching entries."""
    entries = partial(audit.newest, subject=subject or None, search=search, titles=ACTIONS)
    page = page_from(entries, number)
    labels, head = audit.labels(page.rows), audit.head()
    return {"subject": subject, "search": search, "page": page, "labels": labels, "head": head}
