"""What the output guard caught, for an officer to turn into an alias or to dismiss."""

from functools import partial
from typing import Annotated

from fastapi import Form, Response

from dyme_service.console.context import Officer, Reader, go
from dyme_service.console.paging import PageNumber, page_from
from dyme_service.console.routing import console_router
from dyme_service.policy.reviews import ReviewStatus

router = console_router("/reviews")


@router.get("")
def list_reviews(context: Reader, status: ReviewStatus = "open", page: PageNumber = 1) -> Response:
    found = page_from(partial(context.desk.reviews.newest, status), page, 20)
    return context.page("reviews.html", status=status, page=found)


@router.get("/{review_id}/picture")
def review_picture(review_id: str, context: Reader) -> Response:
    return Response(context.desk.reviews.picture(review_id), media_type="image/jpeg")


@router.post("/{review_id}/alias")
def add_alias(review_id: str, context: Officer, alias: Annotated[str, Form()] = "") -> Response:
    context.desk.reviews.add_alias(review_id, context.actor, alias)
    return go("/reviews", done="aliased")


@router.post("/{review_id}/dismiss")
def dismiss_review(review_id: str, context: Officer) -> Response:
    context.desk.reviews.dismiss(review_id, context.actor)
    return go("/reviews", done="dismissed")
