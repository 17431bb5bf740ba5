"""The receipts of checks, and the signatures by which a picture's copies find its receipt."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "checks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("has_prompt", sa.Boolean, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
    )
    op.create_index("checks_by_key", "checks", ["key_id", "created_at"])
    op.create_index("checks_by_prompt", "checks", ["has_prompt", "created_at"])
    op.create_table(
        "signatures",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("band_0", sa.Integer, nullable=False, index=True),
        sa.Column("band_1", sa.Integer, nullable=False, index=True),
        sa.Column("band_2", sa.Integer, nullable=False, index=True),
        sa.Column("thumbnail", sa.LargeBinary, nullable=False),
    )
