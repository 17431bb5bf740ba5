"""Stores claimants' reference pictures in SQL, for notices and for unconfirmed uploads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, insert, select

from dyme.concepts.lists.references import ReferencePicture, file_key
from dyme.errors import quoted
from dyme_service.db.database import Database
from dyme_service.db.tables import notices, reference_pictures
from dyme_service.errors import NotFound


def picture_warnings(
    named: Sequence[ReferencePicture],
    sent: Sequence[ReferencePicture],
    earlier: Sequence[ReferencePicture],
) -> Iterator[str]:
    """Warn of pictures, newly `sent` or from an `earlier` notice, that no row of the list names."""
    used = {file_key(picture.name) for picture in named}
    for pictures, fate in ((sent, "will not be used"), (earlier, "will no longer be used")):
        if unused := [picture.name for picture in pictures if file_key(picture.name) not in used]:
            yield (
                f"No row names {quoted(unused)}, which {fate}. To have the guard look for a "
                'picture, put its file\'s name in a "pictures" column.'
            )


def keep_pictures(tx: Connection, owner: str, pictures: Iterable[ReferencePicture]) -> None:
    if rows := [{"owner": owner, **asdict(picture)} for picture in pictures]:
        tx.execute(insert(reference_pictures), rows)


def pictures_of(tx: Connection, owner: str) -> tuple[ReferencePicture, ...]:
    query = select(*reference_pictures.c["name", "digest", "png"]).filter_by(owner=owner)
    return tuple(ReferencePicture(*row) for row in tx.execute(query.order_by("name")))


@dataclass(frozen=True)
class ReferencePictures:
    """Reads a claimant's stored reference picture, as a PNG, by its digest."""

    database: Database

    def png(self, digest: str) -> bytes:
        # A notice's copy is covered by the audit log, and an unconfirmed upload's is not.
        unconfirmed = reference_pictures.c.owner.not_in(select(notices.c.id))
        query = select(reference_pictures.c.png).filter_by(digest=digest)
        query = query.order_by(unconfirmed).limit(1)
        with self.database.read() as tx:
            if (png := tx.scalar(query)) is None:
                raise NotFound("No reference picture has that digest. A concept lists its own.")
        return bytes(png)
