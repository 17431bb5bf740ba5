"""What the console keeps between requests. It is in SQL so that any API process can answer."""

from sqlalchemy import Column, LargeBinary, Table

from dyme_service.db.schema import FreeText, Instant, metadata

sessions = Table(
    "console_sessions",
    metadata,
    Column("digest", FreeText, primary_key=True),
    Column("key_id", FreeText, nullable=False),
    Column("seal", FreeText, nullable=False),
    Column("expires_at", Instant, nullable=False),
)

drafts = Table(
    "console_drafts",
    metadata,
    Column("id", FreeText, primary_key=True),
    Column("key_id", FreeText, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("filename", FreeText, nullable=False),
    Column("reference", FreeText, nullable=False),
    Column("claimant", FreeText, nullable=False),
    Column("effective_at", Instant),
    Column("replaces", FreeText),
    Column("file", LargeBinary, nullable=False),
)
