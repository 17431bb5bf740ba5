"""Rate limits count charges, in place of the jobs and the finished checks that a key has."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "charges",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("unit", sa.Text, nullable=False),
        sa.Column("amount", sa.Integer, nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("charges_by_key", "charges", ["key_id", "unit", "ends_at"])
    op.drop_index("jobs_by_key", "jobs")
    op.drop_index("checks_by_key", "checks")
