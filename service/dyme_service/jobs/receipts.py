"""Writing and finding receipts, and the prompts of recent jobs."""

import re
from collections.abc import Sequence

from sqlalchemy import Connection, insert, or_, select

from dyme_service.db.database import Database
from dyme_service.db.tables import jobs, receipts
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.receipt import Receipt
from dyme_service.jobs.records import from_record, to_record

MOST = 1000
"""The most receipts that a search gives. One image's hash can have any number."""
_INSERT = insert(receipts)


def write_receipts(tx: Connection, written: Sequence[Receipt]) -> None:
    indexed = ("id", "job_id", "tenant", "sha256", "created_at")
    rows = [{c: getattr(r, c) for c in indexed} | {"record": to_record(r)} for r in written]
    tx.execute(_INSERT, rows)


class Receipts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, reference: str, tenant: str | None = None) -> list[Receipt]:
        """Find receipts by their id, a job's id or an image's SHA-256. With no tenant, anyone's."""
        reference = reference.strip().lower()
        if not re.fullmatch(r"[0-9a-f-]+", reference):
            return []
        names = (receipts.c.id, receipts.c.job_id, receipts.c.sha256)
        query = select(receipts.c.record).where(or_(*(name == reference for name in names)))
        if tenant is not None:
            query = query.where(receipts.c.tenant == tenant)
        with self._database.read() as tx:
            found = tx.scalars(query.order_by(receipts.c.created_at, receipts.c.id).limit(MOST))
            return [from_record(Receipt, record) for record in found]

    def recent_prompts(self, limit: int = 10_000) -> list[str]:
        """The prompts of the jobs that have not expired, newest first."""
        with self._database.read() as tx:
            found = tx.scalars(
                select(jobs.c.request).order_by(jobs.c.created_at.desc()).limit(limit)
            )
            return [from_record(GenerationParams, record).prompt for record in found]
