"""A review as callers see it, and the query that reads one."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Select, exists, select

from dyme.erasure.guard import HitOutcome
from dyme_service.audit.search import ALIAS_IN_CONTEXT
from dyme_service.db.tables import receipts, reviews
from dyme_service.policy.corrections import CorrectionKind

ReviewStatus = Literal["open", "dismissed", "aliased", "confirmed"]
ReviewSource = Literal["guard", "check"]


@dataclass(frozen=True)
class Review:
    """A picture in which the output guard, or a check, saw a listed concept."""

    id: str
    status: ReviewStatus
    source: ReviewSource
    redrawn: bool
    """Whether the guard had this picture drawn in place of one that it held back."""
    concept: str
    name: str
    prompt: str
    """The prompt that came with the picture. It is emptied after `--keep-prompt-seconds`."""
    tenant: str
    job_id: str
    """The id of the job that drew the picture. It is empty for a check."""
    receipt: str | None
    """The id of the check's receipt."""
    sha256: str | None
    """The hash of the checked file."""
    score: float
    outcome: HitOutcome | Literal["checked"]
    times: int
    """How often this prompt drew the concept, or this file was checked."""
    seen_at: datetime
    """The last of those times, which `job_id`, `receipt` and `outcome` describe too."""
    alias: str | None
    """The suggested alias while the review is open, and afterwards any alias that was added."""
    notice_id: str | None
    """The id of the notice that stores the added alias. Withdrawing it removes the alias."""
    correction: CorrectionKind | None
    """The correction that this review holds in force, if any."""
    encoder: str | None
    """The fingerprint of the judge that made the review's embedding, while it has one."""
    picture_kept_until: datetime | None
    """When a checked picture is deleted, if it was kept."""
    region: list[float] | None
    """Where the judge saw the concept: left, top, right and bottom, as shares of the picture."""
    has_picture: bool
    delivered: bool
    """Whether the job delivered images: the flagged one if `observed`, or else a redrawn one."""
    context: bool
    """Whether the added alias counts only beside a related name."""


REVIEWS: Select[*tuple[Any, ...]] = select(
    *(reviews.c[field.name] for field in fields(Review) if field.name in reviews.c),
    reviews.c.picture.is_not(None),
    exists().where(receipts.c.job_id == reviews.c.job_id),
    ALIAS_IN_CONTEXT,
)
"""Selects the fields of `Review`, in order."""
