"""The notices, and one notice as it takes effect."""

from fastapi import Response

from dyme_service.console.context import Officer, Reader, go
from dyme_service.console.paging import PageNumber, page_from, page_of
from dyme_service.console.report import report_page
from dyme_service.console.routing import console_router
from dyme_service.policy.notices.notice import LIVE
from dyme_service.web.dependencies import (
    ConceptsDep,
    EvidenceDep,
    NoticeDep,
    NoticesDep,
    RegistryDep,
)
from dyme_service.web.responses import download

FAILURES_SHOWN = 6
router = console_router("/notices")


@router.get("")
def list_notices(
    context: Reader, notices: NoticesDep, concepts: ConceptsDep, page: PageNumber = 1
) -> Response:
    found, statuses = page_from(notices.newest, page, 25), concepts.statuses()
    rows = [(notice, statuses.summary(notice.hierarchy)) for notice in found.rows]
    return context.page("notices.html", page=found, notices=rows)


@router.get("/{notice_id}")
def show_notice(
    context: Reader,
    notice: NoticeDep,
    evidence: EvidenceDep,
    registry: RegistryDep,
    page: PageNumber = 1,
) -> Response:
    timeline = evidence.timeline(notice)
    statuses = timeline.statuses
    summary = statuses.summary(notice.hierarchy)
    failures = [statuses.of(notice.hierarchy[id]) for id in sorted(summary.stuck)[:FAILURES_SHOWN]]
    return context.page(
        "notice.html",
        notice=notice,
        live=notice.status in LIVE,
        erased_at=timeline.erased_at,
        summary=summary,
        failures=failures,
        rejected=statuses.release.rejected,
        training=registry.training(statuses.release.fingerprint),
        page=page_of(timeline.concepts, page),
    )


@router.post("/{notice_id}/retry")
def retry_notice(context: Officer, notice: NoticeDep, concepts: ConceptsDep) -> Response:
    concepts.retry_stuck(context.actor, notice.hierarchy)
    return go(f"/notices/{notice.id}", done="retried")


@router.get("/{notice_id}/withdraw")
def preview_withdrawal(context: Officer, notice: NoticeDep, notices: NoticesDep) -> Response:
    if notice.status not in LIVE:
        return go(f"/notices/{notice.id}")
    return context.page("withdraw.html", notice=notice, lifted=notices.lifted_without(notice))


@router.post("/{notice_id}/withdraw")
def withdraw_notice(notice_id: str, context: Officer, notices: NoticesDep) -> Response:
    notice = notices.withdraw(notice_id, context.actor)
    return go(f"/notices/{notice.id}", done="withdrawn")


@router.get("/{notice_id}/file")
def original_file(context: Reader, notice: NoticeDep, notices: NoticesDep) -> Response:
    return download(notices.original(notice), notice.filename)


@router.get("/{notice_id}/report")
def evidence_report(context: Reader, notice: NoticeDep, evidence: EvidenceDep) -> Response:
    return report_page(evidence.report(notice))
