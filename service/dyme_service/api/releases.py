"""The routes that list releases and roll them back."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from dyme_adapters.release import Entry
from dyme_service.api.conventions import Body, Limit, Offset, media
from dyme_service.releases.history import ReleaseRecord
from dyme_service.web.auth import Admin, Auditor
from dyme_service.web.dependencies import ConceptsDep, ReleasesDep

router = APIRouter(tags=["releases"])


class ReleaseContents(BaseModel):
    id: str
    fingerprint: str
    entries: dict[str, Entry] = Field(description="The published adapters, by concept.")
    rejected: dict[str, Entry] = Field(description="Attempts that failed verification.")


class Rollback(Body):
    to: str | None = Field(
        default=None, max_length=64, description="A release's id, or the start of it."
    )
    fingerprint: str | None = Field(
        default=None, description="Without `to`: by default, the served model."
    )


@router.get("/releases")
def list_releases(
    actor: Auditor, releases: ReleasesDep, limit: Limit = 100, offset: Offset = 0
) -> list[ReleaseRecord]:
    """List the releases, newest first. The first for each fingerprint is in force."""
    return releases.history(limit, offset)


@router.get("/releases/{release_id}")
def get_release(
    release_id: Annotated[str, Path(max_length=64)], actor: Auditor, releases: ReleasesDep
) -> ReleaseContents:
    return ReleaseContents.model_validate(releases.get(release_id), from_attributes=True)


@router.post("/releases/rollback")
def roll_back(actor: Admin, releases: ReleasesDep, body: Rollback | None = None) -> ReleaseRecord:
    """Put an earlier release in force: by default, the one before. Notices are not touched."""
    return releases.rollback(actor, **(body or Rollback()).model_dump())


@router.get("/samples/{digest}", response_class=Response, responses=media("image/png"))
def get_sample(
    digest: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], actor: Auditor, concepts: ConceptsDep
) -> Response:
    """A verification's pictures: a row without the adapter, above the same row with it."""
    return Response(concepts.sample(digest), media_type="image/png")
