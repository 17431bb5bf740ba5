"""The console page that lists, grants and revokes tenants' licences to draw listed concepts."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from fastapi import Depends, Form, Response

from dyme_adapters.errors import DymeError
from dyme_service.console.context import Auditor, Officer, redirect
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.fields import moment_of
from dyme_service.jobs.problem import Problem
from dyme_service.web.dependencies import LicencesDep, ReleasesDep

MAX_SUGGESTED_NAMES = 500
"""The concept names offered as autocompletions. A list may have too many to send with the page."""
router = console_router("/licences")


@dataclass(frozen=True)
class LicenceForm:
    tenant: Annotated[str, Form()] = ""
    concept: Annotated[str, Form()] = ""
    day: Annotated[str, Form()] = ""
    time: Annotated[str, Form()] = ""
    reference: Annotated[str, Form()] = ""


@router.get("")
def list_licences(
    context: Auditor, licences: LicencesDep, releases: ReleasesDep, page: PageNumber = 1
) -> Response:
    terms = context.prefilled(LicenceForm())
    return context.page("licences.html", terms=terms, **_listing(licences, releases, page))


@router.post("")
def grant_licence(
    context: Officer,
    licences: LicencesDep,
    releases: ReleasesDep,
    terms: Annotated[LicenceForm, Depends()],
) -> Response:
    try:
        licence = licences.grant(
            terms.tenant,
            terms.concept.strip(),
            context.actor,
            ends_at=moment_of("ends_at", terms.day, terms.time),
            reference=terms.reference,
        )
    except DymeError as error:
        listing = _listing(licences, releases)
        return context.page("licences.html", Problem.of(error), terms=terms, **listing)
    return redirect("/licences", done="granted_idle" if licences.warnings([licence]) else "granted")


@router.post("/{licence_id}/revoke")
def revoke_licence(licence_id: str, context: Officer, licences: LicencesDep) -> Response:
    licence = licences.revoke(licence_id, context.actor)
    covered = any(other.tenant == licence.tenant for other in licences.covering(licence.concept))
    return redirect("/licences", done="revoked_covered" if covered else "revoked")


def _listing(licences: LicencesDep, releases: ReleasesDep, number: int = 1) -> dict[str, Any]:
    """Give the variables of `licences.html`: a page of licences, and the form's suggestions."""
    names = (concept.name for concept in releases.hierarchy().values())
    page = page_of(licences.all(), number)
    return {
        "page": page,
        "warnings": licences.warnings(page.rows),
        "tenants": licences.tenants(),
        "names": dict.fromkeys(islice(names, MAX_SUGGESTED_NAMES)),
    }
