"""The console pages that list takedown notices, show one's progress, and withdraw it."""

from typing import Annotated

from fastapi import Form, Response

from dyme_service.console.context import Auditor, Officer, redirect
from dyme_service.console.paging import PageNumber, page_from, page_of
from dyme_service.console.report import report_page
from dyme_service.console.routing import DOWNLOAD, console_router
from dyme_service.console.rules import rule_rows
from dyme_service.policy.notices.notice import LIVE
from dyme_service.policy.notices.service import PreviewOutdated
from dyme_service.web.dependencies import (
    ConceptsDep,
    EvidenceDep,
    MatchesDep,
    NoticeDep,
    NoticesDep,
    RegistryDep,
)
from dyme_service.web.responses import download

FAILURES_SHOWN = 6
"""The number of failed concepts whose reasons are spelt out on a notice's page."""
router = console_router("/notices")


@router.get("")
def list_notices(
    context: Auditor, notices: NoticesDep, concepts: ConceptsDep, page: PageNumber = 1
) -> Response:
    found = page_from(notices.records, page, 25)
    return context.page("notices.html", page=found, statuses=concepts.statuses())


@router.get("/{notice_id}")
def show_notice(
    context: Auditor,
    notice: NoticeDep,
    evidence: EvidenceDep,
    registry: RegistryDep,
    matches: MatchesDep,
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
        amendment=statuses.policy.scope.amendment_of(notice),
        timeline=timeline,
        summary=summary,
        failures=failures,
        rejected=statuses.release.rejected,
        training=registry.training(statuses.release.fingerprint),
        page=page_of([*notice.hierarchy.values()], page),
        earlier=matches.of(notice),
    )


@router.get("/{notice_id}/matches")
def list_matches(
    context: Auditor,
    notice: NoticeDep,
    matches: MatchesDep,
    tenant: str = "",
    user: str = "",
    page: PageNumber = 1,
) -> Response:
    earlier = matches.of(notice)
    found = page_of(earlier.of_user(tenant, user), page)
    return context.page(
        "matches.html", notice=notice, earlier=earlier, page=found, tenant=tenant, user=user
    )


@router.post("/{notice_id}/retry")
def retry_notice(context: Officer, notice: NoticeDep, concepts: ConceptsDep) -> Response:
    concepts.retry_stuck(context.actor, notice.hierarchy)
    return redirect(f"/notices/{notice.id}", done="retried")


@router.get("/{notice_id}/withdraw")
def preview_withdrawal(context: Officer, notice: NoticeDep, notices: NoticesDep) -> Response:
    if notice.status not in LIVE:
        return redirect(f"/notices/{notice.id}")
    effect = notices.preview_withdrawal(notice)
    lifted = {concept.id for concept in effect.lifted}
    return context.page(
        "withdraw.html",
        notice=notice,
        effect=effect,
        losses=rule_rows(effect.losses),
        gains=rule_rows(effect.gains, gained=True),
        kept=sum(leaf.id not in lifted for leaf in notice.hierarchy.leaves),
    )


@router.post("/{notice_id}/withdraw")
def withdraw_notice(
    notice_id: str,
    context: Officer,
    notices: NoticesDep,
    previewed: Annotated[int | None, Form()] = None,
) -> Response:
    try:
        notice = notices.withdraw(notice_id, context.actor, previewed)
    except PreviewOutdated:
        return redirect(f"/notices/{notice_id}/withdraw", outdated=1)
    return redirect(f"/notices/{notice.id}", done="withdrawn")


@router.get("/{notice_id}/file", dependencies=DOWNLOAD)
def original_file(context: Auditor, notice: NoticeDep, notices: NoticesDep) -> Response:
    return download(notices.original(notice), notice.filename)


@router.get("/{notice_id}/report")
def evidence_report(context: Auditor, notice: NoticeDep, evidence: EvidenceDep) -> Response:
    return report_page(notice, evidence)


@router.get("/{notice_id}/evidence", dependencies=DOWNLOAD)
def download_report(context: Auditor, notice: NoticeDep, evidence: EvidenceDep) -> Response:
    # A link's `download` attribute would hide the sign-in page from an officer who needs it.
    return report_page(notice, evidence, "attachment")
