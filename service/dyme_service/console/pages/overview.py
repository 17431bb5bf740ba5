"""The console's home page: counts of concepts by state, the workers, and recent changes."""

from fastapi import Response

from dyme_service.console.context import Anyone, redirect
from dyme_service.console.routing import console_router
from dyme_service.web.dependencies import (
    AuditDep,
    ConceptsDep,
    HealthDep,
    NoticesDep,
    RegistryDep,
)

LATEST_ROWS = 5
"""The number of recent notices, and of recent audit entries, on the home page."""
router = console_router()


@router.get("")
def overview(
    context: Anyone,
    concepts: ConceptsDep,
    notices: NoticesDep,
    audit: AuditDep,
    registry: RegistryDep,
    health: HealthDep,
) -> Response:
    if not context.reads:
        return redirect("/try")
    statuses, entries = concepts.statuses(), audit.newest(LATEST_ROWS)
    return context.page(
        "overview.html",
        summary=statuses.summary(statuses.policy.scope.upcoming),
        notices=notices.records(LATEST_ROWS),
        statuses=statuses,
        entries=entries,
        labels=audit.labels(entries),
        training=registry.training(statuses.release.fingerprint),
        workers=health.live_workers(),
    )
