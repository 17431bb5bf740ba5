"""Puts the concepts that a check saw in a picture on the review list."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection

from dyme_service.policy.reviews.recording import FlaggedPicture, record_hit
from dyme_service.receipts.checks import CheckReceipt


def with_reviews(
    tx: Connection, receipt: CheckReceipt, seen: FlaggedPicture | None, keep_seconds: float
) -> CheckReceipt:
    """Record the picture's hits, and give the receipt with their reviews' ids."""
    shown = [finding for finding in receipt.concepts if finding["reason"] == "picture"]
    if not (seen and shown):
        return receipt
    until = receipt.created_at + timedelta(seconds=keep_seconds) if seen.picture else None
    check = {
        "source": "check",
        "outcome": "checked",
        "job_id": "",
        "receipt": receipt.id,
        "sha256": receipt.sha256,
        "prompt": receipt.prompt or "",
        "tenant": receipt.tenant,
        "seen_at": receipt.created_at,
        **({"picture_kept_until": until} if until else {}),
    }
    ids = (
        record_hit(tx, check | {"concept": hit["id"], "name": hit["name"]}, hit["score"], seen)
        for hit in sorted(shown, key=lambda hit: hit["id"])  # One order, so that none deadlock.
    )
    return replace(receipt, reviews=tuple(ids), picture_kept_until=until)
