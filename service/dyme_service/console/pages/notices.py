"""The notices, and one notice as it takes effect."""

from fastapi import Response

from dyme_service.api.policy_routes.wire import attachment
from dyme_service.console.context import Officer, Reader, go
from dyme_service.console.paging import PageNumber, page_from, page_of
from dyme_service.console.progress import Progress
from dyme_service.console.report import report
from dyme_service.console.routing import console_router
from dyme_service.policy.notices.notice import LIVE
from dyme_service.policy.snapshot import hierarchy_of

FAILURES_SHOWN = 6
router = console_router("/notices")


@router.get("")
def list_notices(context: Reader, page: PageNumber = 1) -> Response:
    found, states = page_from(context.desk.notices.newest, page, 25), context.desk.concepts.states()
    notices = [(notice, Progress.of(notice.hierarchy, states)) for notice in found.rows]
    return context.page("notices.html", page=found, notices=notices)


@router.get("/{notice_id}")
def show_notice(notice_id: str, context: Reader, page: PageNumber = 1) -> Response:
    desk = context.desk
    notice = desk.notices.get(notice_id)
    timeline, states = desk.concepts.timeline(notice), desk.concepts.states()
    progress = Progress.of(notice.hierarchy, states)
    failures = [states.of(notice.hierarchy[id]) for id in sorted(progress.stuck)[:FAILURES_SHOWN]]
    return context.page(
        "notice.html",
        notice=notice,
        live=notice.status in LIVE,
        erased_at=timeline.erased_at,
        progress=progress,
        failures=failures,
        rejected=states.release.rejected,
        training=desk.concepts.training(),
        page=page_of(timeline.concepts, page),
    )


@router.post("/{notice_id}/retry")
def retry_notice(notice_id: str, context: Officer) -> Response:
    notice = context.desk.notices.get(notice_id)
    stuck = Progress.of(notice.hierarchy, context.desk.concepts.states()).stuck
    context.desk.releases.retry(context.actor, stuck)
    return go(f"/notices/{notice.id}", done="retried")


@router.get("/{notice_id}/withdraw")
def preview_withdrawal(notice_id: str, context: Officer) -> Response:
    notice, scope = context.desk.notices.get(notice_id), context.desk.policies.current().scope
    if notice.status not in LIVE:
        return go(f"/notices/{notice.id}")
    kept = hierarchy_of([other for other in scope.in_force if other.id != notice.id])
    lifted = [leaf for leaf in notice.hierarchy.leaves if leaf.id not in kept]
    return context.page("withdraw.html", notice=notice, lifted=lifted)


@router.post("/{notice_id}/withdraw")
def withdraw_notice(notice_id: str, context: Officer) -> Response:
    notice = context.desk.notices.withdraw(notice_id, context.actor)
    return go(f"/notices/{notice.id}", done="withdrawn")


@router.get("/{notice_id}/file")
def original_file(notice_id: str, context: Reader) -> Response:
    notice = context.desk.notices.get(notice_id)
    file = context.desk.notices.original(notice)
    return Response(
        file, headers=attachment(notice.filename), media_type="application/octet-stream"
    )


@router.get("/{notice_id}/report")
def evidence_report(notice_id: str, context: Reader) -> Response:
    return report(context.services, notice_id)
