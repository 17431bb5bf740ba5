"""What is in force, and what needs someone's attention."""

from fastapi import Response

from dyme_service.console.context import Anyone, go
from dyme_service.console.progress import Progress
from dyme_service.console.routing import console_router

LATEST = 5
router = console_router()


@router.get("")
def overview(context: Anyone) -> Response:
    if not context.reads:
        return go("/try")
    desk = context.desk
    states = desk.concepts.states()
    return context.page(
        "overview.html",
        progress=Progress.of(states.policy.scope.upcoming, states),
        notices=[(n, Progress.of(n.hierarchy, states)) for n in desk.notices.newest(LATEST)],
        entries=desk.audit.newest(LATEST),
        training=desk.concepts.training(),
        workers=len(context.services.registry.live()),
    )
