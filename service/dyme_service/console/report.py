"""Renders the evidence report for a takedown notice's claimant, as one self-contained HTML file."""

import base64
import hashlib
from importlib.resources import files

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from dyme_service.audit.signatures import signed_report
from dyme_service.console.rendering import render
from dyme_service.evidence.report import Evidence
from dyme_service.policy.notices.notice import Notice
from dyme_service.web.auth import Auditor
from dyme_service.web.dependencies import EvidenceDep, NoticeDep

router = APIRouter(tags=["takedowns"])


@router.get("/takedowns/{notice_id}/report", response_class=HTMLResponse)
def get_takedown_report(actor: Auditor, notice: NoticeDep, evidence: EvidenceDep) -> HTMLResponse:
    """Get the report that shows a claimant what was done, as one self-contained HTML file."""
    return report_page(notice, evidence)


def report_page(notice: Notice, evidence: Evidence, disposition: str = "inline") -> HTMLResponse:
    report, signer, style = evidence.report(notice), evidence.audit.signer, _style()
    statuses = report.timeline.statuses
    style_hash = _base64(hashlib.sha256(style.encode()).digest())
    allowed = f"default-src 'none'; img-src data:; font-src data:; style-src 'sha256-{style_hash}'"
    facts = vars(report) | {
        "notice": notice,
        "statuses": statuses,
        "summary": statuses.summary(notice.hierarchy),
        "signed_by": signer and signer.chain[0].subject.rfc4514_string(),
        "samples": {id: _base64(png) for id, png in report.samples.items()},
    }
    headers = {
        "Content-Security-Policy": f"{allowed}; frame-ancestors 'none'",
        "Content-Disposition": f'{disposition}; filename="evidence-{notice.id}.html"',
        "Cache-Control": "no-store",
    }
    page = render("report.html", style=style, allowed=allowed, **facts)
    return HTMLResponse(signed_report(page, signer), 200, headers)


def _style() -> str:
    package = files(__package__)
    font = _base64((package / "static/inter.woff2").read_bytes())
    sheet = (package / "templates/report.css").read_text(encoding="utf-8")
    return sheet.replace("inter.woff2", f"data:font/woff2;base64,{font}")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
