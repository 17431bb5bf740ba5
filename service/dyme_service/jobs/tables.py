"""Jobs, their receipts, and the workers that run them."""

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, Table, Text

from dyme_service.db.schema import Instant, metadata

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("key_id", Text, nullable=False),
    Column("request_id", Text, nullable=False),
    Column("idempotency_key", Text),  # Its digest. Cleared on failure and cancellation.
    Column("body_digest", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("link_secret", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("turn", BigInteger, nullable=False),  # The lowest is claimed first.
    Column("model", Text),  # A fingerprint, once a worker has found that it takes another model.
    Column("attempt", Integer, nullable=False),  # Only the latest claim may end the job.
    Column("deliveries", Integer, nullable=False),  # Attempts that may have killed a worker.
    Column("worker", Text),
    Column("lease_until", Instant),
    Column("created_at", Instant, nullable=False),
    Column("ended_at", Instant),
    Column("result", JSON(none_as_null=True)),
    Column("error", JSON(none_as_null=True)),
    Index("jobs_by_turn", "status", "turn", "created_at"),
    Index("jobs_by_key", "key_id", "created_at"),
    Index("jobs_by_age", "created_at"),
    Index("jobs_by_idempotency_key", "tenant", "idempotency_key", unique=True),
)

receipts = Table(
    "receipts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("job_id", Text, nullable=False),  # No foreign key: a receipt outlives its job.
    Column("tenant", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("record", JSON, nullable=False),
    Index("receipts_by_job", "job_id"),
    Index("receipts_by_image", "sha256"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("ability", JSON, nullable=False),
    Column("alive_until", Instant, nullable=False),
)
