"""Closes reviews, and makes and undoes the corrections that closed reviews hold."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, select, update

from dyme_service.db.tables import reviews
from dyme_service.errors import Conflict
from dyme_service.policy.corrections import CorrectionKind, is_read
from dyme_service.policy.policies import Change, Part

CLOSED = "This review is already closed."
NO_PICTURE = {"picture": None, "region": None, "picture_kept_until": None}
REOPENED = {"status": "open", "correction": None}
CORRECTIONS: dict[CorrectionKind, tuple[str, Part, Part]] = {
    "not_this": ("dismissed", "corrections", "stricter"),
    "confirmed": ("confirmed", "stricter", "corrections"),
}
"""For each kind of correction: its review's status, and what making and undoing it alter."""
_TERMS = select(*reviews.c["correction", "concept", "name", "encoder", "embedding_digest"])
"""Selects what every audit entry about a correction records."""


def close(tx: Connection, review_id: str, **values: Any) -> None:
    """Close an open review. Its picture is deleted, and so is an embedding that nothing needs."""
    unneeded = () if "correction" in values else ("encoder", "embedding", "embedding_digest")
    still_open = update(reviews).filter_by(id=review_id, status="open")
    if not tx.execute(still_open.values(NO_PICTURE | dict.fromkeys(unneeded) | values)).rowcount:
        raise Conflict(CLOSED)


def correct(
    change: Change, review_id: str, kind: CorrectionKind, encoders: Collection[str]
) -> None:
    """Close a review as a correction, if one of the workers' `encoders` can read it."""
    status, part, _ = CORRECTIONS[kind]
    close(change.tx, review_id, status=status, correction=kind, alias=None)
    terms = change.tx.execute(_TERMS.filter_by(id=review_id)).one()
    if not (terms.encoder and is_read(terms.encoder, encoders)):
        raise Conflict(
            "This hit was another judge's, and the workers' judge has not flagged the picture, so "
            "there is nothing to correct. Dismiss the review, or check the picture again."
        )
    change.record(part, f"review.{kind}", review_id, **terms._asdict())


def undo(change: Change, review_id: str) -> None:
    terms = change.tx.execute(_TERMS.filter_by(id=review_id)).first()
    if not (terms and terms.correction):
        raise Conflict('This review has nothing to undo: it is neither confirmed nor "not this".')
    change.tx.execute(update(reviews).filter_by(id=review_id).values(REOPENED))
    change.record(CORRECTIONS[terms.correction][2], "review.undone", review_id, **terms._asdict())
