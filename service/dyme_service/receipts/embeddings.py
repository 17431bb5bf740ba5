"""Keeps each picture's embedding, so that no later question about it needs the encoder."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    delete,
    insert,
    select,
    true,
    tuple_,
    update,
)

from dyme.detection.embedding import Embedding
from dyme_adapters.errors import StoreError
from dyme_service.auth.actor import TRIAL_TENANT
from dyme_service.db.database import Database, now
from dyme_service.db.search_tables import embeddings
from dyme_service.db.tables import receipts
from dyme_service.receipts.images import EXPIRY_BATCH
from dyme_service.receipts.receipt import Receipt
from dyme_training.batching import batches

READ_BATCH = 1024
"""The embeddings that one query reads."""
_INSERT = insert(embeddings)


def write_embeddings(
    tx: Connection, written: Sequence[Receipt], kept: Sequence[Embedding | None]
) -> None:
    rows = [
        {"receipt_id": receipt.id, "created_at": receipt.created_at, "data": embedding.to_raw()}
        for receipt, embedding in zip(written, kept, strict=True)
        if embedding
    ]
    if rows:
        tx.execute(_INSERT, rows)


def rewrite_embeddings(database: Database, renewed: Mapping[str, Embedding]) -> None:
    """Replace embeddings by their receipts' ids. One that has expired meanwhile stays deleted."""
    rows = [{"id": id, "data": embedding.to_raw()} for id, embedding in renewed.items()]
    change = update(embeddings).where(embeddings.c.receipt_id == bindparam("id"))
    for batch in batches(rows, EXPIRY_BATCH):
        with database.write() as tx:
            tx.execute(change, batch)


def embedding_of(database: Database, key: str, encoder: str) -> Embedding | None:
    """The embedding of the image with this key in the image store, if `encoder` can read it."""
    path = PurePosixPath(key)
    query = select(embeddings.c.data).join(receipts, receipts.c.id == embeddings.c.receipt_id)
    same_file = (receipts.c.job_id == path.parent.name) & (receipts.c.sha256 == path.stem)
    with database.read_once() as tx:
        data = tx.scalar(query.where(same_file, receipts.c.encoder == encoder).limit(1))
    with suppress(StoreError):  # The picture is still there to be embedded again.
        return Embedding.from_raw(data) if data else None
    return None


def pictures_made(
    database: Database, after: tuple[datetime, str] | None, until: datetime
) -> Sequence[Any]:
    """The next pictures that customers received, oldest first. Rows end in `encoder` and `data`."""
    order = receipts.c["created_at", "id"]
    query = select(*order, *receipts.c["tenant", "user", "encoder"], embeddings.c.data)
    query = query.outerjoin_from(receipts, embeddings, embeddings.c.receipt_id == receipts.c.id)
    query = query.where(delivered_by(until), tuple_(*order) > after if after else true())
    with database.read_once() as tx:
        return tx.execute(query.order_by(*order).limit(READ_BATCH)).all()


def delivered_by(until: datetime) -> ColumnElement[bool]:
    """The condition on the receipts of pictures that customers had received by a moment."""
    return (receipts.c.created_at <= until) & (receipts.c.tenant != TRIAL_TENANT)


def expire_embeddings(database: Database, keep_seconds: float) -> bool:
    """Delete a batch of old embeddings. True if there may be more."""
    with database.write() as tx:
        is_old = embeddings.c.created_at < now(tx) - timedelta(seconds=keep_seconds)
        old = select(embeddings.c.receipt_id).where(is_old).limit(EXPIRY_BATCH)
        batch = embeddings.c.receipt_id.in_(old.with_for_update(skip_locked=True))
        return tx.execute(delete(embeddings).where(batch)).rowcount == EXPIRY_BATCH
