"""What each recent release changed, so that a process need not read it whole."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "release_differences",
        sa.Column("policy_version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("base_id", sa.Text, nullable=False),
        sa.Column("release_id", sa.Text, nullable=False),
        sa.Column("concepts", sa.JSON, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
