"""Reviews come from checks too, and keep an embedding, with which one can correct the judge.

Earlier reviews have only a picture. A worker embeds those when it starts.
"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for name in ("corrections_version", "stricter_version"):
        op.add_column(
            "policy_head", sa.Column(name, sa.Integer, nullable=False, server_default="0")
        )
    op.add_column("reviews", sa.Column("source", sa.Text, nullable=False, server_default="guard"))
    op.add_column(
        "reviews", sa.Column("redrawn", sa.Boolean, nullable=False, server_default=sa.false())
    )
    for name in ("receipt", "sha256", "correction", "encoder", "embedding_digest"):
        op.add_column("reviews", sa.Column(name, sa.Text))
    op.add_column("reviews", sa.Column("picture_kept_until", sa.DateTime(timezone=True)))
    op.add_column("reviews", sa.Column("embedding", sa.LargeBinary))
    op.add_column("reviews", sa.Column("region", sa.JSON))
    op.drop_index("ix_reviews_status", "reviews")
    op.create_index("reviews_by_time", "reviews", ["status", "seen_at", "source"])
    op.create_index("reviews_by_tenant", "reviews", ["status", "tenant", "source", "seen_at"])
    op.create_index(
        "reviews_by_repeat", "reviews", ["status", "tenant", "source", "concept", "sha256"]
    )
    for name in ("correction", "embedding_digest", "picture_kept_until"):
        op.create_index(f"ix_reviews_{name}", "reviews", [name])
