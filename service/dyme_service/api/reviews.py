"""The routes for reviews: pictures in which the output guard or a check saw a listed concept."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from dyme_service.api.conventions import Body, Limit, Offset, media
from dyme_service.policy.corrections import CorrectionKind
from dyme_service.policy.licences import Licence
from dyme_service.policy.notices.preview import PromptMatches, Risk
from dyme_service.policy.reviews.review import Review, ReviewSource, ReviewStatus
from dyme_service.web.auth import Auditor, Officer
from dyme_service.web.dependencies import ReviewsDep

router = APIRouter(prefix="/reviews", tags=["reviews"])


class Dismissal(Body):
    not_this: bool = Field(
        False, description="Pictures like this one no longer count as the concept."
    )


class Alias(Body):
    alias: str | None = Field(None, description="By default, the review's suggestion.")
    context: bool = Field(False, description="Match the alias only beside a related name.")
    accept_risks: bool = Field(False, description="Add it even if its dry run `needs_consent`.")
    dry_run: bool = Field(False, description="As in the query.")


class AliasDryRun(BaseModel):
    dry_run: Literal[True] = True
    concept: str
    alias: str
    context: bool
    risky: list[Risk]
    needs_consent: bool = Field(description="Whether adding it takes `accept_risks`.")
    recent_prompts: PromptMatches = Field(
        description="Prompts that would newly invoke the concept."
    )
    matches_prompt: bool = Field(description="Whether it would catch the review's own prompt.")
    touched: list[str] = Field(description="Other concepts whose names overlap with it.")
    licences: list[Licence] = Field(description="The active licences for those concepts.")


@router.get("")
def list_reviews(
    actor: Auditor,
    reviews: ReviewsDep,
    status: ReviewStatus = "open",
    source: ReviewSource | None = None,
    tenant: str | None = None,
    correction: CorrectionKind | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> list[Review]:
    """List the pictures in which the guard or a check saw a listed concept, newest first."""
    return reviews.newest(
        status, limit, offset, source=source, tenant=tenant, correction=correction
    )


@router.get("/{review_id}/picture", response_class=Response, responses=media("image/jpeg"))
def get_review_picture(review_id: str, actor: Auditor, reviews: ReviewsDep) -> Response:
    return Response(reviews.picture(review_id), media_type="image/jpeg")


@router.post("/{review_id}/dismiss")
def dismiss_review(
    review_id: str, actor: Officer, reviews: ReviewsDep, body: Dismissal | None = None
) -> Review:
    """Close a review. With `not_this`, keep its false alarm from coming back for any tenant."""
    if body and body.not_this:
        return reviews.correct(review_id, "not_this", actor)
    return reviews.dismiss(review_id, actor)


@router.post("/{review_id}/confirm")
def confirm_review(review_id: str, actor: Officer, reviews: ReviewsDep) -> Review:
    """Make the review's picture a reference of its concept, for every tenant."""
    return reviews.correct(review_id, "confirmed", actor)


@router.post("/{review_id}/undo")
def undo_review(review_id: str, actor: Officer, reviews: ReviewsDep) -> Review:
    """Take back a confirmation or a `not_this`, and open the review again."""
    return reviews.undo(review_id, actor)


@router.post("/{review_id}/alias")
def add_alias(
    review_id: str,
    actor: Officer,
    reviews: ReviewsDep,
    body: Alias | None = None,
    dry_run: bool = False,
) -> Review | AliasDryRun:
    """Add words of the review's prompt as an alias of its concept. Harmful ones are refused."""
    body = body or Alias.model_validate({})
    if dry_run or body.dry_run:
        preview = reviews.preview_alias(review_id, body.alias, body.context)
        touched = [concept.id for concept in preview.touched]
        return AliasDryRun.model_validate(vars(preview) | {"touched": touched})
    return reviews.add_alias(
        review_id, actor, body.alias, context=body.context, accept_risks=body.accept_risks
    )
