"""Jobs, receipts and workers."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, DateTime, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "jobs",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("key_id", Text, nullable=False),
        Column("request_id", Text, nullable=False),
        Column("idempotency_key", Text),
        Column("body_digest", Text, nullable=False),
        Column("request", JSON, nullable=False),
        Column("link_secret", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("turn", BigInteger, nullable=False),
        Column("model", Text),
        Column("attempt", Integer, nullable=False),
        Column("deliveries", Integer, nullable=False),
        Column("worker", Text),
        Column("lease_until", DateTime(timezone=True)),
        Column("created_at", DateTime(timezone=True), nullable=False),
        Column("ended_at", DateTime(timezone=True)),
        Column("result", JSON),
        Column("error", JSON),
    )
    op.create_index("jobs_by_turn", "jobs", ["status", "turn", "created_at"])
    op.create_index("jobs_by_key", "jobs", ["key_id", "created_at"])
    op.create_index("jobs_by_age", "jobs", ["created_at"])
    op.create_index("jobs_by_idempotency_key", "jobs", ["tenant", "idempotency_key"], unique=True)
    op.create_table(
        "receipts",
        Column("id", Text, primary_key=True),
        Column("job_id", Text, nullable=False),
        Column("tenant", Text, nullable=False),
        Column("sha256", Text, nullable=False),
        Column("created_at", DateTime(timezone=True), nullable=False),
        Column("record", JSON, nullable=False),
    )
    op.create_index("receipts_by_job", "receipts", ["job_id"])
    op.create_index("receipts_by_image", "receipts", ["sha256"])
    op.create_table(
        "workers",
        Column("id", Text, primary_key=True),
        Column("ability", JSON, nullable=False),
        Column("alive_until", DateTime(timezone=True), nullable=False),
    )
