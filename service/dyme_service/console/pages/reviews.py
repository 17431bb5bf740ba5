"""What the output guard caught, for an officer to turn into an alias or to dismiss."""

from functools import partial
from typing import Annotated

from fastapi import Form, Response

from dyme_service.console.context import Officer, Reader, go
from dyme_service.console.paging import PageNumber, page_from
from dyme_service.console.routing import console_router
from dyme_service.errors import Invalid
from dyme_service.jobs.problem import Problem
from dyme_service.policy.reviews import ReviewStatus
from dyme_service.web.dependencies import AliasPreviewsDep, ReviewsDep

router = console_router("/reviews")
YesOrNo = Annotated[bool, Form()]


@router.get("")
def list_reviews(
    context: Reader, reviews: ReviewsDep, status: ReviewStatus = "open", page: PageNumber = 1
) -> Response:
    found = page_from(partial(reviews.newest, status), page, 20)
    return context.page("reviews.html", status=status, page=found)


@router.get("/{review_id}/picture")
def review_picture(review_id: str, context: Reader, reviews: ReviewsDep) -> Response:
    return Response(reviews.picture(review_id), media_type="image/jpeg")


@router.post("/{review_id}/preview")
def preview_alias(
    review_id: str,
    context: Officer,
    reviews: ReviewsDep,
    previews: AliasPreviewsDep,
    alias: Annotated[str, Form()] = "",
    in_context: YesOrNo = False,
) -> Response:
    facts = {"review": reviews.get(review_id), "typed": alias, "in_context": in_context}
    try:
        preview = previews.of(review_id, alias, in_context)
    except Invalid as error:
        return context.page("alias.html", 400, preview=None, problem=Problem.of(error), **facts)
    return context.page("alias.html", preview=preview, problem=None, **facts)


@router.post("/{review_id}/alias")
def add_alias(
    review_id: str,
    context: Officer,
    reviews: ReviewsDep,
    alias: Annotated[str, Form()] = "",
    in_context: YesOrNo = False,
    accept_risks: YesOrNo = False,
) -> Response:
    reviews.add_alias(
        review_id, context.actor, alias, context=in_context, accept_risks=accept_risks
    )
    return go("/reviews", done="aliased")


@router.post("/{review_id}/dismiss")
def dismiss_review(review_id: str, context: Officer, reviews: ReviewsDep) -> Response:
    reviews.dismiss(review_id, context.actor)
    return go("/reviews", done="dismissed")
