"""What is in force, and what needs someone's attention."""

from fastapi import Response

from dyme_service.console.progress import Progress
from dyme_service.console.routing import console_router
from dyme_service.console.visit import Anyone, go

LATEST = 5
router = console_router()


@router.get("")
def overview(visit: Anyone) -> Response:
    if not visit.reads:
        return go("/try")
    desk = visit.desk
    states = desk.concepts.states()
    return visit.page(
        "overview.html",
        progress=Progress.of(states.policy.scope.upcoming, states),
        notices=[(n, Progress.of(n.hierarchy, states)) for n in desk.notices.newest(LATEST)],
        entries=desk.audit.newest(LATEST),
        training=desk.concepts.training(),
        workers=len(visit.services.roster.live()),
    )
