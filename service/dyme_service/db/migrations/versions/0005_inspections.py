"""What API processes ask workers to look at, and the workers that do."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "inspections",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("changed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("findings", sa.JSON),
        sa.Column("problem", sa.Text),
    )
    op.create_index("inspections_by_turn", "inspections", ["status", "changed_at"])
    op.create_table(
        "inspection_workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("sees", sa.Boolean, nullable=False),
        sa.Column("enforces", sa.Boolean, nullable=False),
        sa.Column("alive_until", sa.DateTime(timezone=True), nullable=False),
    )
