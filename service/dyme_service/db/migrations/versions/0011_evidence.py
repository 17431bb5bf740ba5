"""Count each notice's requests and checks, index checks by concept, and note who has a judge."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

import sqlalchemy as sa
from alembic import op

from dyme.concepts.concept import upwards
from dyme.concepts.hierarchy import Hierarchy

revision = "0011"
down_revision = "0010"
BATCH = 1000
NAMED, SHOWN = ("name", "alias", "typo", "ancestor", "description"), ("guard", "picture")
OUTCOMES: dict[str, list[tuple[str, tuple[str, ...] | None, str, str]]] = {
    "request": [
        ("observed", None, "shown", "delivered"),
        ("licensed", None, "named", "licensed"),
        ("concepts", SHOWN, "shown", "erased"),
        ("concepts", NAMED, "named", "erased"),
    ],
    "check": [
        ("concepts", SHOWN, "shown", "listed"),
        ("concepts", NAMED, "named", "listed"),
        ("licensed", None, "named", "licensed"),
    ],
}
"""A receipt's field and the reasons in it that give each outcome. The first that fits counts."""


def upgrade() -> None:
    tx = op.get_bind()
    op.add_column("checks", sa.Column("tenant", sa.Text, nullable=False, server_default=""))
    op.add_column(
        "releases",
        sa.Column("served_judged", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    counts = op.create_table(
        "outcome_counts",
        *(
            sa.Column(n, sa.Text, primary_key=True)
            for n in ("notice_id", "source", "found", "result")
        ),
        sa.Column("count", sa.BigInteger, nullable=False),
    )
    old = sa.MetaData()
    old.reflect(tx)
    tables = old.tables
    _note_judges(tx, tables["releases"], tables["workers"])
    _index_checks(tx, tables["checks"], tables["receipt_concepts"])
    for outcome, number in Counter(_outcomes(tx, tables)).items():
        tx.execute(counts.insert().values((*outcome, number)))


def _note_judges(tx: sa.Connection, releases: sa.Table, workers: sa.Table) -> None:
    newest = workers.select().filter_by(kind="generate").order_by(workers.c.alive_until.desc())
    last = tx.execute(newest).first()
    judged = last is None or last.capabilities["value"]["judge"] is not None
    served = releases.update().where(releases.c.served_under.is_not(None))
    tx.execute(served.values(served_judged=judged))


def _rows(tx: sa.Connection, table: sa.Table) -> Iterator[sa.Row]:
    batch, last = table.select().order_by(table.c.id).limit(BATCH), ""
    while rows := tx.execute(batch.where(table.c.id > last)).all():
        yield from rows
        last = rows[-1].id


def _index_checks(tx: sa.Connection, checks: sa.Table, index: sa.Table) -> None:
    for row in _rows(tx, checks):
        value, same = row.record["value"], {"receipt_id": row.id, "created_at": row.created_at}
        tx.execute(checks.update().filter_by(id=row.id).values(tenant=value["tenant"]))
        ids = {id for c in (*value["concepts"], *value["licensed"]) for id in upwards(c["id"])}
        if ids:
            rows = [{"concept": id, "slug": id.rpartition("/")[2], **same} for id in ids]
            tx.execute(index.insert(), rows)


def _outcomes(tx: sa.Connection, tables: dict[str, sa.Table]) -> Iterator[tuple[str, ...]]:
    """Yield a notice's id and an outcome, for each job and check whose receipts name the notice."""
    notices, files = tables["notices"], tables["notice_files"]
    begun = notices.select().add_columns(files.c.listing).where(notices.c.id == files.c.notice_id)
    listers: dict[str, list[tuple[str, datetime, datetime | None, bool]]] = {}
    for row in tx.execute(begun.where(notices.c.status != "scheduled")):
        listed = Hierarchy.from_records(json.loads(row.listing)["concepts"])
        period = row.id, row.effective_at, row.ended_at
        for id in listed:
            listers.setdefault(id, []).append((*period, listed.is_leaf(id)))
    for source, table in (("request", "receipts"), ("check", "checks")):
        for _, group in groupby(_rows(tx, tables[table]), key=lambda row: row.id.partition("-")[0]):
            rows, outcomes = [row for row in group if row.tenant], dict[str, list[str]]()
            for field, reasons, *outcome in OUTCOMES[source]:
                found = (c for row in rows for c in row.record["value"].get(field) or ())
                for id in {c["id"] for c in found if not reasons or c["reason"] in reasons}:
                    for node in upwards(id):
                        for notice, start, end, whole in listers.get(node, ()):
                            at = rows[0].created_at
                            if (node == id or whole) and start <= at and (not end or at < end):
                                outcomes.setdefault(notice, outcome)
            yield from ((notice, source, *outcome) for notice, outcome in outcomes.items())
