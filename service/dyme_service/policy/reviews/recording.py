"""Puts the judge's hits on the review list, and keeps that list within its bounds."""

import io
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from PIL.Image import Image
from pydantic import ConfigDict, with_config
from sqlalchemy import Connection, delete, insert, select, update

from dyme.detection.embedding import Embedding
from dyme_adapters.canonical import digest_of
from dyme_service.db.tables import reviews

PICTURE_SIDE = 512
"""The longest side, in pixels, of the thumbnail that is stored with a review."""
MAX_OPEN_REVIEWS = 10_000
"""The open reviews that one tenant keeps from the guard, and again from its checks. So an unread
list cannot fill the database, and a flood pushes out only reviews of its own tenant and source."""
REPEATS = {"guard": ("prompt", "redrawn"), "check": ("sha256",)}
"""For each source, the columns in which the repeats of a tenant's hit on a concept agree."""


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(frozen=True)
class FlaggedPicture:
    """What the reviews keep of a picture: the flagged regions and, if allowed, a JPEG."""

    encoder: str
    embeddings: dict[str, bytes]
    """By concept id, the embedding of the regions in which the judge saw the concept."""
    picture: bytes | None = None
    boxes: dict[str, list[float]] = field(default_factory=dict)
    """By concept id, the edges of the clearest region, as shares of the JPEG's sides."""

    @classmethod
    def of(cls, flagged: Mapping[str, Embedding], image: Image | None) -> Self:
        (encoder,) = {each.encoder for each in flagged.values()}
        embeddings = {id: each.to_bytes() for id, each in flagged.items()}
        if image is None:
            return cls(encoder, embeddings)
        boxes = {id: (e.boxes[0] / (image.size * 2)).round(3).tolist() for id, e in flagged.items()}
        return cls(encoder, embeddings, _jpeg(image), boxes)

    def columns(self, concept: str) -> dict[str, Any]:
        """The values for a review's row. Without a picture, they leave any that the row has."""
        data = self.embeddings[concept]
        values = {"encoder": self.encoder, "embedding": data, "embedding_digest": digest_of(data)}
        shown = {"picture": self.picture, "region": self.boxes[concept]} if self.picture else {}
        return values | shown


def record_hit(tx: Connection, hit: Mapping[str, Any], score: float, seen: FlaggedPicture) -> str:
    """Open a review with the columns in `hit`, or count a repeat of an open one. Gives its id.

    A prompt's review keeps its first picture, so that a decision is about the one that was shown.
    A redrawing has its own review, since its hit may be a false alarm where the first was not.
    """
    group = {"status": "open", "tenant": hit["tenant"], "source": hit["source"]}
    same = {name: hit[name] for name in ("concept", *REPEATS[hit["source"]])}
    shown = reviews.c.picture.is_not(None) & (reviews.c.encoder == seen.encoder)
    earlier = tx.execute(select(reviews.c.id, shown.label("shown")).filter_by(**group, **same))
    values = {**hit, "score": score, **seen.columns(hit["concept"])}
    if row := earlier.first():
        latest = hit if row.shown and hit["source"] == "guard" else values
        again = update(reviews).filter_by(id=row.id, status="open")
        if tx.execute(again.values(times=reviews.c.times + 1, **latest)).rowcount:
            return str(row.id)
    id = f"rev_{secrets.token_hex(8)}"
    tx.execute(insert(reviews).values(id=id, status="open", times=1, **values))
    newest = select(reviews.c.id).filter_by(**group).order_by(reviews.c.seen_at.desc())
    surplus = reviews.c.id.in_(newest.offset(MAX_OPEN_REVIEWS))
    tx.execute(delete(reviews).where(surplus).filter_by(status="open"))
    return id


def _jpeg(image: Image) -> bytes:
    small, file = image.convert("RGB"), io.BytesIO()
    small.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    small.save(file, "JPEG", quality=90)
    return file.getvalue()
