"""Reference pictures, and an action for a whole notice."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "reference_pictures",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("png", sa.LargeBinary, nullable=False),
    )
    op.create_index("reference_pictures_by_digest", "reference_pictures", ["digest"])
    op.add_column("notices", sa.Column("action", sa.Text, nullable=False, server_default="erase"))
    op.add_column("console_drafts", sa.Column("action", sa.Text))
