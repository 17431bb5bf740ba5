"""The console page that lists, grants and revokes tenants' licences to draw listed concepts."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from fastapi import Depends, Form, Query, Response

from dyme.concepts.concept import is_within
from dyme_adapters.errors import DymeError
from dyme_service.console.context import Auditor, Officer, redirect
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.fields import moment_of
from dyme_service.jobs.problem import Problem
from dyme_service.web.dependencies import LicencesDep, PoliciesDep, ReleasesDep

MAX_SUGGESTED_NAMES = 500
"""The concept names offered as autocompletions. A list may have too many to send with the page."""
END_OF_DAY = "23:59"
"""When a licence ends if only a day is given, since an agreement includes its last day."""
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
    context: Auditor,
    licences: LicencesDep,
    releases: ReleasesDep,
    search: Annotated[str, Query(max_length=200)] = "",
    page: PageNumber = 1,
) -> Response:
    terms = context.prefilled(LicenceForm())
    return context.page("licences.html", terms=terms, **_listing(licences, releases, search, page))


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
            ends_at=moment_of("ends_at", terms.day, terms.time, END_OF_DAY),
            reference=terms.reference,
        )
    except DymeError as error:
        listing = _listing(licences, releases)
        return context.page("licences.html", Problem.of(error), terms=terms, **listing)
    return redirect("/licences", done="granted_idle" if licences.warnings([licence]) else "granted")


@router.post("/{licence_id}/revoke")
def revoke_licence(
    licence_id: str, context: Officer, licences: LicencesDep, policies: PoliciesDep
) -> Response:
    grant = policies.current().grants.get(licence_id)
    licence = licences.revoke(licence_id, context.actor)
    held = policies.current().licensed(licence.tenant)
    covered = any(is_within(id, held) for id in (grant.places if grant else [licence.concept]))
    return redirect("/licences", done="revoked_covered" if covered else "revoked")


def _listing(
    licences: LicencesDep, releases: ReleasesDep, search: str = "", number: int = 1
) -> dict[str, Any]:
    """Give the variables of `licences.html`: a page of licences, and the form's suggestions."""
    listed, page = releases.hierarchy(), page_of(licences.search(search), number)
    offered = islice(listed.values(), MAX_SUGGESTED_NAMES)
    return {
        "search": search,
        "page": page,
        "end_of_day": END_OF_DAY,
        "warnings": licences.warnings(licence for licence, _ in page.rows),
        "tenants": licences.tenants(),
        "names": {c.name if len(listed.namesakes(c)) == 1 else c.id: c.path for c in offered},
    }
