"""Finds the receipt of a generated picture from a copy that was resized or saved again."""

import heapq
from collections.abc import Mapping

from sqlalchemy import Connection, case, exists, or_, select
from sqlalchemy.dialects import postgresql, sqlite

from dyme_service.auth.actor import Actor
from dyme_service.db.database import Database
from dyme_service.db.tables import receipts, signatures
from dyme_service.jobs.records import from_record
from dyme_service.receipts.receipt import Receipt
from dyme_service.receipts.repository import visible_to
from dyme_service.receipts.signature import BANDS, Signature

FORMAT = 1
MAX_COPIES = 20
_BANDS = [signatures.c[f"band_{number}"] for number in range(BANDS)]
_INSERTS = {
    "postgresql": postgresql.insert(signatures).on_conflict_do_nothing(),
    "sqlite": sqlite.insert(signatures).on_conflict_do_nothing(),
}


def write_signatures(tx: Connection, by_sha256: Mapping[str, Signature]) -> None:
    rows = [
        {"sha256": sha256, "format": FORMAT, "thumbnail": signature.thumbnail}
        | {column.name: band for column, band in zip(_BANDS, signature.bands, strict=True)}
        for sha256, signature in sorted(by_sha256.items())  # In one order, so none deadlock.
    ]
    tx.execute(_INSERTS[tx.dialect.name], rows)


class NearCopies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, sha256: str, signature: Signature, reader: Actor) -> list[Receipt]:
        """The receipts of matches that `reader` may see: the exact file first, then by distance."""
        visible = visible_to(reader)
        probes = zip(_BANDS, signature.probes(), strict=True)
        candidates = select(signatures.c.sha256, signatures.c.thumbnail).where(
            or_(*(column.in_(values) for column, values in probes)),
            exists().where(receipts.c.sha256 == signatures.c.sha256, visible),
        )
        nearest = [(-1, sha256)]
        with self._database.read() as tx:
            for rows in tx.execute(candidates, execution_options={"yield_per": 5000}).partitions():
                copies = signature.copies_among([row.thumbnail for row in rows])
                near = ((distance, rows[place].sha256) for place, distance in copies.items())
                nearest = heapq.nsmallest(MAX_COPIES + 1, [*nearest, *near])
            ranks = {file: distance for distance, file in reversed(nearest)}
            order = case(ranks, value=receipts.c.sha256), receipts.c.created_at, receipts.c.id
            found = select(receipts.c.record).where(receipts.c.sha256.in_(ranks), visible)
            records = tx.scalars(found.order_by(*order).limit(MAX_COPIES)).all()
        return [from_record(Receipt, record) for record in records]
