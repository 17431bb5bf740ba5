"""The routes that give the listed concepts and the state of their training."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from dyme.concepts.concept import Kind, Match
from dyme_adapters.release import Entry
from dyme_service.api.conventions import Body, Limit, Offset, media
from dyme_service.api.takedown_bodies import TakedownConcept
from dyme_service.jobs.registry import Activity
from dyme_service.releases.status import State
from dyme_service.web.auth import Auditor, Officer
from dyme_service.web.dependencies import ConceptsDep, PicturesDep, RegistryDep, ReleasesDep

router = APIRouter(tags=["concepts"])


class ListedConcept(TakedownConcept):
    path: list[str]
    aliases: list[str]
    context_aliases: list[str] = Field(description="Aliases that match only beside a related name.")
    exceptions: list[str] = Field(description="Phrases in which its names do not count.")
    descriptions: list[str]
    substitute: str
    kind: Kind
    match: Match
    adapter: Entry | None
    blocked_by: list[str] = Field(
        description="Up to 5 concepts with no adapter that match `always`, and so block all."
    )


class Training(BaseModel):
    concepts: dict[str, int] = Field(
        description="The number of concepts in each state. `refused` is left out if it is 0."
    )
    worker: Activity | None = Field(description="Null if no training worker is running.")


class Retry(Body):
    concepts: list[str] | None = Field(
        None, max_length=1000, description="Concepts, series or brands. Null retries all."
    )


class Retried(BaseModel):
    concepts: list[str]


@router.get("/concepts")
def list_concepts(
    actor: Auditor,
    concepts: ConceptsDep,
    search: Annotated[str, Query(max_length=200, description="Words of a path or alias.")] = "",
    state: State | None = None,
    limit: Limit = 1000,
    offset: Offset = 0,
) -> list[ListedConcept]:
    """List every listed concept, series and brand with its state, parents before children."""
    found = islice(concepts.search(search, state), offset, offset + limit)
    return [ListedConcept.of(status) for status in found]


@router.get("/concepts/{concept_id:path}")
def get_concept(concept_id: str, actor: Auditor, concepts: ConceptsDep) -> ListedConcept:
    return ListedConcept.of(concepts.get(concept_id))


@router.get("/pictures/{digest}", response_class=Response, responses=media("image/png"))
def get_reference_picture(digest: str, actor: Auditor, pictures: PicturesDep) -> Response:
    """Get the downscaled copy of a reference picture that was uploaded with a notice."""
    return Response(pictures.png(digest), media_type="image/png")


@router.get("/training")
def get_training(
    actor: Auditor, registry: RegistryDep, releases: ReleasesDep, concepts: ConceptsDep
) -> Training:
    """Count the listed concepts in each state, and say what the training worker is doing."""
    worker = registry.training(releases.served().fingerprint)
    return Training(concepts=concepts.counts(), worker=worker)


@router.post("/training/retry")
def retry_training(actor: Officer, concepts: ConceptsDep, body: Retry | None = None) -> Retried:
    """Train again for concepts whose adapters failed, or were removed by a rollback."""
    return Retried(concepts=concepts.retry(actor, body.concepts if body else None))
