"""The licences page: who may draw what is listed, and until when."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import Depends, Form, Response

from dyme_adapters.errors import DymeError
from dyme_service.console.context import Auditor, Officer, go
from dyme_service.console.dates import moment_of
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.jobs.problem import Problem
from dyme_service.web.dependencies import LicencesDep, ReleasesDep

SUGGESTIONS = 500
router = console_router("/licences")


@dataclass(frozen=True)
class LicenceForm:
    tenant: Annotated[str, Form()] = ""
    concept: Annotated[str, Form()] = ""
    day: Annotated[str, Form()] = ""
    time: Annotated[str, Form()] = ""
    reference: Annotated[str, Form()] = ""


def _licences_page(
    context: Auditor, licences: LicencesDep, releases: ReleasesDep
) -> Callable[..., Response]:
    """The function that shows the list with its form, as it was filled in."""

    def show(terms: LicenceForm, number: int, problem: Problem | None) -> Response:
        names = (concept.name for concept in releases.hierarchy().values())
        page = page_of(licences.all(), number)
        return context.page(
            "licences.html",
            problem.status if problem else 200,
            page=page,
            warnings=licences.warnings(page.rows),
            terms=terms,
            problem=problem,
            tenants=licences.tenants(),
            names=dict.fromkeys(islice(names, SUGGESTIONS)),
        )

    return show


ShowPage = Annotated[
    Callable[[LicenceForm, int, Problem | None], Response], Depends(_licences_page)
]


@router.get("")
def list_licences(context: Auditor, show: ShowPage, page: PageNumber = 1) -> Response:
    return show(context.prefilled(LicenceForm()), page, None)


@router.post("")
def grant_licence(
    context: Officer,
    licences: LicencesDep,
    show: ShowPage,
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
        return show(terms, 1, Problem.of(error))
    return go("/licences", done="granted_idle" if licences.warnings([licence]) else "granted")


@router.post("/{licence_id}/revoke")
def revoke_licence(licence_id: str, context: Officer, licences: LicencesDep) -> Response:
    licence = licences.revoke(licence_id, context.actor)
    covered = any(other.tenant == licence.tenant for other in licences.covering(licence.concept))
    return go("/licences", done="revoked_covered" if covered else "revoked")
