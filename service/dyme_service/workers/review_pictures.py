"""Embeds the pictures of reviews that an earlier dyme, or a worker with another judge, opened."""

import asyncio
import io
from dataclasses import dataclass

from PIL import Image
from sqlalchemy import Row, select, update

from dyme_service.db.database import Database
from dyme_service.db.tables import reviews
from dyme_service.policy.reviews.recording import FlaggedPicture
from dyme_service.workers.look import Look


@dataclass
class ReviewPictures:
    """Runs once in a worker's life, so that workers with different judges do not take turns."""

    database: Database
    look: Look
    done: bool = False

    async def embed_reviews(self) -> None:
        """Embed one picture at a time, newest first, so that jobs get the judge in between."""
        for id in () if self.done else await asyncio.to_thread(self._unembedded):
            if row := await asyncio.to_thread(self._read, id):
                image = Image.open(io.BytesIO(row.picture))
                embedding = await self.look.embed(image, drawn=row.source == "guard")
                seen = FlaggedPicture.of(embedding, None)
                await asyncio.to_thread(self._write, id, row.picture, seen)
        self.done = True

    def _unembedded(self) -> list[str]:
        foreign = reviews.c.encoder.is_distinct_from(self.look.detector.encoder.fingerprint)
        query = select(reviews.c.id).filter_by(status="open").order_by(reviews.c.seen_at.desc())
        with self.database.read() as tx:
            return [*tx.scalars(query.where(reviews.c.picture.is_not(None), foreign))]

    def _read(self, id: str) -> Row[bytes, str] | None:
        query = select(reviews.c.picture, reviews.c.source).filter_by(id=id)
        with self.database.read() as tx:
            return tx.execute(query.where(reviews.c.picture.is_not(None))).first()

    def _write(self, id: str, picture: bytes, seen: FlaggedPicture) -> None:
        with self.database.write() as tx:  # A repeat or a decision may have replaced the picture.
            tx.execute(update(reviews).filter_by(id=id, picture=picture).values(seen.columns()))
