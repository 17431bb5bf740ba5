"""Who may draw what is listed, and until when."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import Depends, Form, Response

from dyme_service.console.context import Officer, PageContext, Reader, go
from dyme_service.console.dates import moment_of
from dyme_service.console.paging import PageNumber, page_of
from dyme_service.console.routing import console_router
from dyme_service.errors import Invalid
from dyme_service.jobs.problem import Problem

SUGGESTIONS = 500
router = console_router("/licences")


@dataclass(frozen=True)
class Terms:
    tenant: Annotated[str, Form()] = ""
    concept: Annotated[str, Form()] = ""
    day: Annotated[str, Form()] = ""
    time: Annotated[str, Form()] = ""
    reference: Annotated[str, Form()] = ""


@router.get("")
def list_licences(context: Reader, concept: str = "", page: PageNumber = 1) -> Response:
    return _page(context, Terms(concept=concept), page)


@router.post("")
def grant_licence(context: Officer, terms: Annotated[Terms, Depends()]) -> Response:
    try:
        context.desk.licences.grant(
            terms.tenant,
            terms.concept.strip(),
            context.actor,
            ends_at=moment_of("ends_at", terms.day, terms.time),
            reference=terms.reference,
        )
    except Invalid as error:
        return _page(context, terms, 1, Problem.of(error))
    return go("/licences", done="granted")


@router.post("/{licence_id}/revoke")
def revoke_licence(licence_id: str, context: Officer) -> Response:
    context.desk.licences.revoke(licence_id, context.actor)
    return go("/licences", done="revoked")


def _page(
    context: PageContext, terms: Terms, number: int, problem: Problem | None = None
) -> Response:
    desk = context.desk
    listed = desk.policies.current().scope.upcoming
    return context.page(
        "licences.html",
        problem.status if problem else 200,
        page=page_of(desk.licences.all(), number),
        terms=terms,
        problem=problem,
        tenants={key.tenant for key in desk.keys.all() if not key.revoked_at},
        names=dict.fromkeys(concept.name for concept in islice(listed.values(), SUGGESTIONS)),
    )
