"""The hierarchy with its search, and one concept with its test pictures."""

from typing import Annotated, Literal

from fastapi import Form, Path, Query, Response

from dyme_service.console.context import Officer, Reader, go
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.web.dependencies import ConceptsDep, LicencesDep, PicturesDep

Filter = Literal["", "erased", "blocked", "scheduled", "failed"]
router = console_router()


@router.get("/concepts")
def list_concepts(
    context: Reader,
    concepts: ConceptsDep,
    search: Annotated[str, Query(max_length=200)] = "",
    state: Filter = "",
    page: PageNumber = 1,
) -> Response:
    found = concepts.search(search, state or None)
    found.sort(key=lambda status: status.concept.id.split("/"))
    return context.page("concepts.html", search=search, state=state, page=page_of(found, page))


@router.get("/concepts/{concept_id:path}")
def show_concept(
    concept_id: str,
    context: Reader,
    concepts: ConceptsDep,
    licences: LicencesDep,
    page: PageNumber = 1,
) -> Response:
    status, statuses = concepts.get(concept_id), concepts.statuses()
    listed = statuses.policy.scope.upcoming
    return context.page(
        "concept.html",
        status=status,
        above=listed.ancestors(concept_id),
        rejected=statuses.release.rejected,
        notices=[
            notice for notice in statuses.policy.scope.notices if concept_id in notice.hierarchy
        ],
        licences=licences.covering(concept_id),
        page=page_of([statuses.of(child) for child in listed.children(concept_id)], page),
    )


@router.post("/concepts/retry")
def retry_concept(
    context: Officer, concepts: ConceptsDep, concept: Annotated[str, Form()] = ""
) -> Response:
    """Retry one concept or, with none given, everything that has failed."""
    concepts.retry(context.actor, [concept] if concept else None)
    return go(f"/concepts/{concept}" if concept else "/concepts", done="retried")


@router.get("/pictures/{digest}")
def reference_picture(digest: str, context: Reader, pictures: PicturesDep) -> Response:
    return Response(pictures.png(digest), media_type="image/png")


@router.get("/samples/{digest}")
def sample(
    digest: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], context: Reader, concepts: ConceptsDep
) -> Response:
    return Response(concepts.sample(digest), media_type="image/png")
