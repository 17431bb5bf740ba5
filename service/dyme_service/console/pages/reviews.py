"""The console pages where an officer dismisses a hit, corrects the judge or adds an alias."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Form, Response

from dyme_service.console.context import Auditor, Officer, PageContext, redirect
from dyme_service.console.paging import PageNumber, page_from
from dyme_service.console.routing import console_router
from dyme_service.errors import Conflict, Invalid, Refusal
from dyme_service.jobs.problem import Problem
from dyme_service.policy.corrections import is_read
from dyme_service.policy.reviews.review import ReviewSource, ReviewStatus
from dyme_service.web.dependencies import ConceptsDep, RegistryDep, ReviewsDep

router = console_router("/reviews")
YesOrNo = Annotated[bool, Form()]


@router.get("")
def list_reviews(
    context: Auditor,
    reviews: ReviewsDep,
    concepts: ConceptsDep,
    registry: RegistryDep,
    status: ReviewStatus | Literal["not_this"] = "open",
    source: ReviewSource | Literal[""] = "",
    tenant: str | None = None,
    page: PageNumber = 1,
) -> Response:
    newest = partial(reviews.newest, source=source or None, tenant=tenant)
    if status == "not_this":
        found = page_from(partial(newest, "dismissed", correction=status), page, 20)
    else:
        found = page_from(partial(newest, status), page, 20)
    return context.page(
        "reviews.html",
        status=status,
        source=source,
        tenant=tenant,
        page=found,
        scope=concepts.statuses().policy.scope,
        is_read=partial(is_read, encoders=registry.encoders()),
    )


@router.get("/{review_id}/picture")
def review_picture(review_id: str, context: Auditor, reviews: ReviewsDep) -> Response:
    return Response(reviews.picture(review_id), media_type="image/jpeg")


@router.post("/{review_id}/preview")
def ask_for_preview(
    review_id: str,
    context: Officer,
    alias: Annotated[str, Form()] = "",
    in_context: YesOrNo = False,
) -> Response:
    return redirect(f"/reviews/{quote(review_id)}/alias", alias=alias, in_context=in_context)


@router.get("/{review_id}/alias")
def preview_alias(
    review_id: str, context: Officer, reviews: ReviewsDep, alias: str = "", in_context: bool = False
) -> Response:
    return _alias_page(context, reviews, review_id, alias, in_context)


@router.post("/{review_id}/alias")
def add_alias(
    review_id: str,
    context: Officer,
    reviews: ReviewsDep,
    alias: Annotated[str, Form()] = "",
    in_context: YesOrNo = False,
    accept_risks: YesOrNo = False,
    previewed: Annotated[str | None, Form()] = None,
) -> Response:
    add = partial(reviews.add_alias, review_id, context.actor, alias, context=in_context)
    added = {"status": "aliased", "alias": alias.strip(), "context": in_context}
    try:
        with _idempotent(reviews, review_id, **added):
            add(accept_risks=accept_risks, previewed=previewed)
    except (Invalid, Conflict) as error:
        return _alias_page(context, reviews, review_id, alias, in_context, error)
    return redirect("/reviews", done="aliased_in_context" if in_context else "aliased")


@router.post("/{review_id}/dismiss")
def dismiss_review(review_id: str, context: Officer, reviews: ReviewsDep) -> Response:
    with _idempotent(reviews, review_id, status="dismissed"):
        reviews.dismiss(review_id, context.actor)
    return redirect("/reviews", done="dismissed")


@router.post("/{review_id}/not-this")
def mark_not_this(review_id: str, context: Officer, reviews: ReviewsDep) -> Response:
    with _idempotent(reviews, review_id, correction="not_this"):
        reviews.correct(review_id, "not_this", context.actor)
    return redirect("/reviews", done="not_this")


@router.post("/{review_id}/confirm")
def confirm_review(review_id: str, context: Officer, reviews: ReviewsDep) -> Response:
    with _idempotent(reviews, review_id, correction="confirmed"):
        reviews.correct(review_id, "confirmed", context.actor)
    return redirect("/reviews", done="confirmed")


@router.post("/{review_id}/undo")
def undo_review(review_id: str, context: Officer, reviews: ReviewsDep) -> Response:
    with _idempotent(reviews, review_id, status="open"):
        reviews.undo(review_id, context.actor)
    return redirect("/reviews", done="undone")


@contextmanager
def _idempotent(reviews: ReviewsDep, review_id: str, **wanted: object) -> Iterator[None]:
    """Let a form be sent twice: it is no conflict if the review has the `wanted` fields already."""
    try:
        yield
    except Conflict:
        if not wanted.items() <= vars(reviews.get(review_id)).items():
            raise


def _alias_page(
    context: PageContext,
    reviews: ReviewsDep,
    review_id: str,
    alias: str,
    in_context: bool,
    error: Refusal | None = None,
) -> Response:
    review, preview = reviews.get(review_id), None
    if review.status != "open" and not error:  # The browser's Back button, after a decision.
        return redirect("/reviews", status=review.status)
    try:
        preview = reviews.preview_alias(review_id, alias, in_context)
    except (Invalid, Conflict) as refusal:
        error = refusal
    return context.page(
        "alias.html",
        Problem.of(error) if error else None,
        review=review,
        typed=alias,
        in_context=in_context,
        preview=preview,
    )
