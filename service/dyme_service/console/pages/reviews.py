"""What the output guard caught, for an officer to turn into an alias or to dismiss."""

from functools import partial
from typing import Annotated

from fastapi import Form, Response

from dyme_service.console.context import Officer, Reader, go
from dyme_service.console.paging import PageNumber, page_from
from dyme_service.console.routing import console_router
from dyme_service.policy.reviews import ReviewStatus
from dyme_service.web.dependencies import ReviewsDep

router = console_router("/reviews")


@router.get("")
def list_reviews(
    context: Reader, reviews: ReviewsDep, status: ReviewStatus = "open", page: PageNumber = 1
) -> Response:
    found = page_from(partial(reviews.newest, status), page, 20)
    return context.page("reviews.html", status=status, page=found)


@router.get("/{review_id}/picture")
def review_picture(review_id: str, context: Reader, reviews: ReviewsDep) -> Response:
    return Response(reviews.picture(review_id), media_type="image/jpeg")


@router.post("/{review_id}/alias")
def add_alias(
    review_id: str, context: Officer, reviews: ReviewsDep, alias: Annotated[str, Form()] = ""
) -> Response:
    reviews.add_alias(review_id, context.actor, alias)
    return go("/reviews", done="aliased")


@router.post("/{review_id}/dismiss")
def dismiss_review(review_id: str, context: Officer, reviews: ReviewsDep) -> Response:
    reviews.dismiss(review_id, context.actor)
    return go("/reviews", done="dismissed")
