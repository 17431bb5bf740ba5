"""The evidence report: one HTML file that needs nothing else, for a notice's claimant."""

import base64
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from importlib.resources import files

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from dyme_service.console.context import unjudged
from dyme_service.console.progress import Progress
from dyme_service.console.rendering import render
from dyme_service.db.database import now
from dyme_service.errors import NotFound
from dyme_service.policy.desk import Desk
from dyme_service.policy.licences import Licence
from dyme_service.policy.notices.notice import Notice
from dyme_service.releases.concepts import History
from dyme_service.web.auth import Reader
from dyme_service.web.dependencies import ServicesDep
from dyme_service.wiring import Services

MOST_SAMPLES, MOST_SAMPLE_BYTES = 500, 10 << 20
"""So that the report of a long list can still be sent by email. Figures are given for all."""

router = APIRouter(tags=["takedowns"])


@router.get("/takedowns/{notice_id}/report", response_class=HTMLResponse)
def get_takedown_report(notice_id: str, actor: Reader, services: ServicesDep) -> HTMLResponse:
    """The evidence for the claimant, as one self-contained HTML file."""
    return report(services, notice_id)


def report(services: Services, notice_id: str) -> HTMLResponse:
    desk = services.desk
    notice = desk.notices.get(notice_id)
    timeline, states = desk.concepts.timeline(notice), desk.concepts.states()
    with desk.database.read() as tx:
        made_at = now(tx)
    style = _style()
    style_hash = _base64(hashlib.sha256(style.encode()).digest())
    allowed = f"default-src 'none'; img-src data:; font-src data:; style-src 'sha256-{style_hash}'"
    page = render(
        "report.html",
        notice=notice,
        timeline=timeline,
        states=states,
        progress=Progress.of(notice.hierarchy, states),
        samples=_samples(desk, timeline.concepts),
        licences=_exceptions(desk, notice),
        entries=desk.audit.newest(subject=notice.id)[::-1],
        head=desk.audit.head(),
        verdict=desk.audit.verify(),
        unjudged=unjudged(services),
        made_at=made_at,
        style=style,
        allowed=allowed,
    )
    headers = {
        "Content-Security-Policy": f"{allowed}; frame-ancestors 'none'",
        "Content-Disposition": f'inline; filename="evidence-{notice.id}.html"',
        "Cache-Control": "no-store",
    }
    return HTMLResponse(page, headers=headers)


def _samples(desk: Desk, concepts: Iterable[History]) -> dict[str, str]:
    """PNGs in base64, by concept id."""
    found: dict[str, str] = {}
    size = 0
    for status in (history.status for history in concepts):
        if len(found) == MOST_SAMPLES or size > MOST_SAMPLE_BYTES:
            break
        if status.adapter and (digest := status.adapter.verification.sample):
            with suppress(NotFound):
                found[status.concept.id] = _base64(desk.concepts.sample(digest))
                size += len(found[status.concept.id])
    return found


def _exceptions(desk: Desk, notice: Notice) -> list[Licence]:
    """A report that left out who may still draw its concepts would claim too much."""
    return [
        licence
        for licence in desk.licences.all()
        if licence.concept in notice.hierarchy
        and (licence.ends_at is None or licence.ends_at > notice.effective_at)
        and (notice.ended_at is None or licence.granted_at < notice.ended_at)
    ]


def _style() -> str:
    package = files(__package__)
    font = _base64((package / "static/inter.woff2").read_bytes())
    sheet = (package / "templates/report.css").read_text(encoding="utf-8")
    return sheet.replace("inter.woff2", f"data:font/woff2;base64,{font}")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
