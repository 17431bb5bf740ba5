"""What receipts are searched and counted by, and what a publication could be served for."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"
BATCH = 1000


def upgrade() -> None:
    op.add_column("publications", sa.Column("name", sa.Text))
    op.add_column("publications", sa.Column("compositions", sa.Text))
    op.add_column("receipts", sa.Column("key_id", sa.Text))
    op.add_column("receipts", sa.Column("guard", sa.Text))
    op.add_column(
        "receipts", sa.Column("has_prompt", sa.Boolean, nullable=False, server_default=sa.true())
    )
    op.create_table(
        "receipt_concepts",
        sa.Column("receipt_id", sa.Text, primary_key=True),
        sa.Column("concept", sa.Text, primary_key=True),
        sa.Column("slug", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    _index_receipts(op.get_bind())
    op.create_index("receipts_by_concept", "receipt_concepts", ["slug", "created_at"])
    op.create_index("receipts_by_guard", "receipts", ["guard", "created_at"])
    op.create_index("receipts_with_prompts", "receipts", ["has_prompt", "created_at"])


def _index_receipts(tx: sa.Connection) -> None:
    """Fill the new columns from each receipt's record, which stays as it is."""
    names = ("id", "created_at", "key_id", "guard")
    receipts = sa.table("receipts", sa.column("record", sa.JSON), *map(sa.column, names))
    index = sa.table(
        "receipt_concepts", *map(sa.column, ("receipt_id", "concept", "slug", "created_at"))
    )
    batch, last = sa.select(receipts).order_by(receipts.c.id).limit(BATCH), ""
    while rows := tx.execute(batch.where(receipts.c.id > last)).all():
        facts, concepts = [], []
        for row in rows:
            last, value = row.id, row.record["value"]
            facts.append({"receipt": row.id, "key_id": value["key_id"], "guard": value["guard"]})
            paths = [concept["id"].split("/") for concept in value["concepts"]]
            nodes = {"/".join(path[: n + 1]): slug for path in paths for n, slug in enumerate(path)}
            same = {"receipt_id": row.id, "created_at": row.created_at}
            concepts += [{"concept": id, "slug": slug, **same} for id, slug in nodes.items()]
        tx.execute(sa.update(receipts).where(receipts.c.id == sa.bindparam("receipt")), facts)
        if concepts:
            tx.execute(sa.insert(index), concepts)
