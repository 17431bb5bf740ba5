"""What dyme 0.2.0 added: reference pictures, checks, and the columns that receipts are found by.

It also had tables of inspections and of release differences. Later revisions drop those, so they
are not made here.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0003"
BATCH = 1000


def upgrade() -> None:
    op.add_column("publications", sa.Column("name", sa.Text))
    op.add_column("publications", sa.Column("compositions", sa.Text))
    op.add_column("notices", sa.Column("action", sa.Text, nullable=False, server_default="erase"))
    op.add_column("console_drafts", sa.Column("action", sa.Text))
    op.create_table(
        "reference_pictures",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("png", sa.LargeBinary, nullable=False),
        sa.Index("reference_pictures_by_digest", "digest"),
    )
    op.create_table(
        "checks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("has_prompt", sa.Boolean, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
        sa.Index("checks_by_key", "key_id", "created_at"),
        sa.Index("checks_by_prompt", "has_prompt", "created_at"),
    )
    op.create_table(
        "signatures",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("format", sa.Integer, nullable=False),
        *(sa.Column(f"band_{n}", sa.Integer, nullable=False, index=True) for n in range(3)),
        sa.Column("thumbnail", sa.LargeBinary, nullable=False),
    )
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
