"""The routes that grant, list and revoke licences."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from dyme_service.api.conventions import Body
from dyme_service.policy.licences import Licence
from dyme_service.web.auth import Auditor, Officer
from dyme_service.web.dependencies import LicencesDep, PoliciesDep

router = APIRouter(prefix="/licences", tags=["licences"])


class Grant(Body):
    tenant: str
    concept: str = Field(
        max_length=4000, description="The id or name of a concept, series or brand."
    )
    ends_at: datetime | None = Field(None, description="UTC if it has no zone.")
    reference: str = ""


@dataclass(frozen=True)
class ListedLicence(Licence):
    covers: Annotated[list[str], Field(description="The ids that it frees now, after any move.")]


@dataclass(frozen=True)
class GrantedLicence(Licence):
    warnings: Annotated[list[str], Field(description="Why the licence may have no effect.")]


@router.post("", status_code=201)
def grant_licence(body: Grant, actor: Officer, licences: LicencesDep) -> GrantedLicence:
    """Let a tenant draw a listed concept, series or brand. Repeating a grant changes nothing."""
    licence = licences.grant(by=actor, **body.model_dump())
    warnings = licences.warnings([licence]).get(licence.id, [])
    return GrantedLicence(**vars(licence), warnings=warnings)


@router.get("")
def list_licences(
    actor: Auditor, licences: LicencesDep, policies: PoliciesDep, tenant: str | None = None
) -> list[ListedLicence]:
    """List the licences, newest first, including those that have ended."""
    found = licences.all(tenant)
    covers = {id: sorted(grant.places) for id, grant in policies.current().grants.items()}
    return [ListedLicence(**vars(each), covers=covers.get(each.id, [])) for each in found]


@router.delete("/{licence_id}")
def revoke_licence(licence_id: str, actor: Officer, licences: LicencesDep) -> Licence:
    """End a licence now. It stays in the list of licences."""
    return licences.revoke(licence_id, actor)
