"""The console pages that search the listed concepts, and show one with its test pictures."""

from typing import Annotated, Literal

from fastapi import Form, Path, Query, Response

from dyme.concepts.hierarchy import Hierarchy
from dyme_service.console.context import Auditor, Officer, redirect
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.errors import NotFound
from dyme_service.web.dependencies import (
    ConceptsDep,
    EvidenceDep,
    LicencesDep,
    PicturesDep,
    RegistryDep,
    ReleasesDep,
)
from dyme_training.pending import listed_words

Filter = Literal["", "erased", "filtered", "blocked", "refused", "scheduled", "lifted", "failed"]
Level = Literal["", "concepts", "groups"]
"""Which rows the concepts page shows: all, only concepts, or only brands and series."""
router = console_router()


@router.get("/concepts")
def list_concepts(
    context: Auditor,
    concepts: ConceptsDep,
    releases: ReleasesDep,
    evidence: EvidenceDep,
    search: Annotated[str, Query(max_length=200)] = "",
    state: Filter = "",
    level: Level = "",
    page: PageNumber = 1,
) -> Response:
    listed = releases.hierarchy()
    if state == "lifted":
        listed = Hierarchy(c for n in evidence.ended_lists() for c in n.hierarchy.values())
    found = sorted(
        concepts.search(search, state or None, listed),
        key=lambda status: status.concept.id.split("/"),
    )
    levels = {
        "": found,
        "concepts": [status for status in found if listed.is_leaf(status.concept.id)],
        "groups": [status for status in found if not listed.is_leaf(status.concept.id)],
    }
    return context.page(
        "concepts.html",
        search=search,
        state=state,
        level=level,
        counts={name: len(rows) for name, rows in levels.items()},
        listed=listed,
        page=page_of(levels[level], page),
    )


@router.get("/concepts/{concept_id:path}")
def show_concept(
    concept_id: str,
    context: Auditor,
    concepts: ConceptsDep,
    evidence: EvidenceDep,
    licences: LicencesDep,
    registry: RegistryDep,
    page: PageNumber = 1,
) -> Response:
    statuses = concepts.statuses()
    listed, last = statuses.policy.scope.upcoming, None
    if concept_id not in listed:
        last = next((n for n in evidence.ended_lists() if concept_id in n.hierarchy), None)
        if last is None:
            raise NotFound("No notice has ever listed a concept with that id.")
        listed = last.hierarchy
    scope = statuses.policy.scope
    live = [n for n in scope.notices if concept_id in scope.aliased.get(n.id, n.hierarchy)]
    return context.page(
        "concept.html",
        status=statuses.of(listed[concept_id]),
        listed=listed,
        rejected=statuses.release.rejected,
        is_listed=listed_words(statuses.policy.hierarchy),
        notices=live,
        holding=registry.holding(statuses.calibrated, statuses.policy.corrections),
        last=last,
        namesakes=statuses.policy.scope.upcoming.namesakes(listed[concept_id]) if last else (),
        licences=licences.covering(concept_id),
        page=page_of([statuses.of(child) for child in listed.children(concept_id)], page),
    )


@router.post("/concepts/retry")
def retry_concept(
    context: Officer, concepts: ConceptsDep, concept: Annotated[str, Form()] = ""
) -> Response:
    """Train one concept's adapter again or, with no concept given, all that have failed."""
    concepts.retry(context.actor, [concept] if concept else None)
    return redirect(f"/concepts/{concept}" if concept else "/concepts", done="retried")


@router.get("/pictures/{digest}")
def reference_picture(digest: str, context: Auditor, pictures: PicturesDep) -> Response:
    return Response(pictures.png(digest), media_type="image/png")


@router.get("/samples/{digest}")
def sample(
    digest: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], context: Auditor, concepts: ConceptsDep
) -> Response:
    return Response(concepts.sample(digest), media_type="image/png")
