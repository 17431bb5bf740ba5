"""The hierarchy with its search, and one concept with its test pictures."""

from typing import Annotated, Literal

from fastapi import Form, Path, Query, Response

from dyme_service.console.context import Officer, Reader, go
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router

Filter = Literal["", "erased", "blocked", "scheduled", "failed"]
router = console_router()


@router.get("/concepts")
def list_concepts(
    context: Reader,
    search: Annotated[str, Query(max_length=200)] = "",
    state: Filter = "",
    page: PageNumber = 1,
) -> Response:
    found = context.desk.concepts.search(search)
    if state:
        found = [s for s in found if (s.problem if state == "failed" else s.state == state)]
    found.sort(key=lambda status: status.concept.id.split("/"))
    return context.page("concepts.html", search=search, state=state, page=page_of(found, page))


@router.get("/concepts/{concept_id:path}")
def show_concept(concept_id: str, context: Reader, page: PageNumber = 1) -> Response:
    desk = context.desk
    status, states = desk.concepts.get(concept_id), desk.concepts.states()
    listed = states.policy.scope.upcoming
    above = listed.ancestors(concept_id)
    line = {concept_id, *(ancestor.id for ancestor in above)}
    return context.page(
        "concept.html",
        status=status,
        above=above,
        rejected=states.release.rejected,
        notices=[
            notice for notice in states.policy.scope.notices if concept_id in notice.hierarchy
        ],
        licences=[x for x in desk.licences.all() if x.status == "active" and x.concept in line],
        page=page_of([states.of(child) for child in listed.children(concept_id)], page),
    )


@router.post("/retry")
def retry_concept(context: Officer, concept: Annotated[str, Form()] = "") -> Response:
    """With no concept, everything that has failed."""
    context.desk.concepts.retry(context.actor, [concept] if concept else None)
    return go(f"/concepts/{concept}" if concept else "/concepts", done="retried")


@router.get("/samples/{digest}")
def sample(digest: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], context: Reader) -> Response:
    return Response(context.desk.concepts.sample(digest), media_type="image/png")
