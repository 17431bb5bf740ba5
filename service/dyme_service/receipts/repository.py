"""Writes and finds the receipts of images, and deletes expired prompts from all receipts."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, insert, or_, select, true, update

from dyme.concepts.concept import slug, upwards
from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.guard import GuardVerdict
from dyme_service.auth.actor import TRIAL_TENANT, Actor
from dyme_service.db.database import Database, now
from dyme_service.db.schema import storable
from dyme_service.db.tables import checks, receipt_concepts, receipts
from dyme_service.jobs.records import from_record, to_record
from dyme_service.receipts.checks import CheckReceipt
from dyme_service.receipts.images import EXPIRY_BATCH
from dyme_service.receipts.receipt import Receipt

MAX_RESULTS = 1000
"""The most receipts that a search gives. One image's hash can have any number."""
_INSERT, _INDEX = insert(receipts), insert(receipt_concepts)


def write_receipts(tx: Connection, written: Sequence[Receipt]) -> None:
    indexed = ("id", "job_id", "tenant", "key_id", "sha256", "guard", "created_at")
    rows = [{c: getattr(r, c) for c in indexed} | {"record": to_record(r)} for r in written]
    tx.execute(_INSERT, rows)
    if concepts := [row for receipt in written for row in _concept_rows(receipt)]:
        tx.execute(_INDEX, concepts)


def _concept_rows(receipt: Receipt) -> list[dict[str, Any]]:
    ids = [c.id for c in (*receipt.concepts, *(receipt.licensed or ()))]
    nodes = {node for id in (*ids, *(c.id for c in receipt.observed)) for node in upwards(id)}
    same = {"receipt_id": receipt.id, "created_at": receipt.created_at}
    return [{"concept": id, "slug": id.rpartition("/")[2], **same} for id in nodes]


def visible_to(reader: Actor | None) -> ColumnElement[bool]:
    """The condition on receipts that `reader` may see. With no reader, all are visible."""
    if reader is None or reader.visible_tenant is None:
        return true()
    own_trial = (receipts.c.tenant == TRIAL_TENANT) & (receipts.c.key_id == reader.id)
    return (receipts.c.tenant == reader.visible_tenant) | own_trial


def expire_prompts(database: Database, keep_seconds: float) -> bool:
    """Delete the prompts from a batch of old receipts of each sort. True if there may be more."""
    more = False
    for table, kind in ((receipts, Receipt), (checks, CheckReceipt)):
        kept = select(table.c.record).filter_by(has_prompt=True).limit(EXPIRY_BATCH)
        with database.write() as tx:
            moment = now(tx)
            old = table.c.created_at < moment - timedelta(seconds=keep_seconds)
            records = tx.scalars(kept.where(old).with_for_update(skip_locked=True)).all()
            for record in records:
                receipt: Any = from_record(kind, record)
                bare = {"has_prompt": False, "record": to_record(receipt.without_prompt(moment))}
                tx.execute(update(table).filter_by(id=receipt.id).values(bare))
        more |= len(records) == EXPIRY_BATCH
    return more


class Receipts:
    """Finds the receipts that a `reader` may see, or with no reader anyone's."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, reference: str, reader: Actor | None = None) -> list[Receipt]:
        """Find receipts by their id, a job's id or an image's SHA-256, oldest first."""
        reference = reference.strip().lower()
        if not re.fullmatch(r"[0-9a-f-]+", reference):
            return []
        names = (receipts.c.id, receipts.c.job_id, receipts.c.sha256)
        query = select(receipts.c.id).where(or_(*(name == reference for name in names)))
        return self._read(
            query.order_by(receipts.c.created_at, receipts.c.id).limit(MAX_RESULTS), reader
        )

    def about(
        self, concept: str, listed: Hierarchy, reader: Actor | None, limit: int, offset: int
    ) -> list[Receipt]:
        """The receipts that name a concept or one under it, newest first.

        `concept` is an id or a name, listed today or not, or one of the aliases in `listed`.
        """
        index, concept = receipt_concepts.c, storable(concept.strip())
        ids = {concept, *(found.id for found in listed.find(concept))}
        slugs = {slug(concept), *(id.rpartition("/")[2] for id in ids)}
        named = index.slug.in_(slugs) & (index.concept.in_(ids) | (index.slug == slug(concept)))
        query = select(receipts.c.id, index.created_at).where(receipts.c.id == index.receipt_id)
        newest = query.where(named).distinct().order_by(index.created_at.desc(), receipts.c.id)
        return self._read(newest.limit(limit).offset(offset), reader)

    def count(
        self, verdicts: Collection[GuardVerdict], start: datetime, end: datetime
    ) -> dict[GuardVerdict, int]:
        """How many images left for customers between two moments, with each of these verdicts."""
        query = select(receipts.c.guard, func.count()).group_by(receipts.c.guard)
        query = query.where(receipts.c.guard.in_(verdicts), receipts.c.tenant != TRIAL_TENANT)
        with self._database.read() as tx:
            counts = tx.execute(query.where(receipts.c.created_at.between(start, end)))
            return dict.fromkeys(verdicts, 0) | dict(counts.all())

    def _read(self, wanted: Select[*tuple[Any, ...]], reader: Actor | None) -> list[Receipt]:
        """The receipts whose ids a query gives, in its order."""
        with self._database.read() as tx:
            ids = tx.scalars(wanted.where(visible_to(reader))).all()
            query = select(*receipts.c["id", "record"]).where(receipts.c.id.in_(ids))
            records: dict[str, Any] = dict(tx.execute(query).all())
        return [from_record(Receipt, records[id]) for id in ids]
