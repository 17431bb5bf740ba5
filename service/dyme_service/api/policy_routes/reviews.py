from fastapi import APIRouter, Response
from pydantic import Field

from dyme_service.api.policy_routes.wire import Body, Limit, Offset, media
from dyme_service.policy.reviews import Review, ReviewStatus
from dyme_service.web.auth import Officer, Reader
from dyme_service.web.dependencies import ReviewsDep

router = APIRouter(prefix="/reviews", tags=["reviews"])


class Alias(Body):
    alias: str | None = Field(None, description="By default, the review's suggestion.")


@router.get("")
def list_reviews(
    actor: Reader,
    reviews: ReviewsDep,
    status: ReviewStatus = "open",
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[Review]:
    """The output guard's hits, newest first."""
    return reviews.newest(status, limit, offset)


@router.get("/{review_id}/picture", response_class=Response, responses=media("image/jpeg"))
def get_review_picture(review_id: str, actor: Reader, reviews: ReviewsDep) -> Response:
    return Response(reviews.picture(review_id), media_type="image/jpeg")


@router.post("/{review_id}/dismiss")
def dismiss_review(review_id: str, actor: Officer, reviews: ReviewsDep) -> Review:
    return reviews.dismiss(review_id, actor)


@router.post("/{review_id}/alias")
def add_alias(
    review_id: str, actor: Officer, reviews: ReviewsDep, body: Alias | None = None
) -> Review:
    """Have the resolver catch this prompt from now on."""
    return reviews.add_alias(review_id, actor, body.alias if body else None)
