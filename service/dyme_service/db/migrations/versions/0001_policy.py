"""The policy: notices, licences, releases, keys, the audit log and the review list."""

import secrets

from alembic import op
from sqlalchemy import Column, DateTime, Float, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    head = op.create_table(
        "policy_head",
        Column("database_id", Text, primary_key=True),
        Column("version", Integer, nullable=False),
        Column("hierarchy_version", Integer, nullable=False),
        Column("scope_version", Integer, nullable=False),
        Column("next_date", DateTime(timezone=True)),
    )
    op.create_table(
        "notices",
        Column("number", Integer, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("kind", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("policy_version", Integer, nullable=False),
        Column("filename", Text, nullable=False),
        Column("digest", Text, nullable=False),
        Column("reference", Text, nullable=False),
        Column("claimant", Text, nullable=False),
        Column("received_at", DateTime(timezone=True), nullable=False),
        Column("received_by", Text, nullable=False),
        Column("effective_at", DateTime(timezone=True), nullable=False),
        Column("ended_at", DateTime(timezone=True)),
        Column("replaces", Text),
        Column("replaced_by", Text),
    )
    op.create_table(
        "notice_files",
        Column("notice_id", Text, primary_key=True),
        Column("listing", Text, nullable=False),
        Column("original", LargeBinary, nullable=False),
    )
    op.create_table(
        "licences",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("concept", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("reference", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("granted_at", DateTime(timezone=True), nullable=False),
        Column("granted_by", Text, nullable=False),
        Column("ends_at", DateTime(timezone=True)),
    )
    op.create_table(
        "releases",
        Column("fingerprint", Text, primary_key=True),
        Column("release_id", Text, nullable=False),
        Column("served_at", DateTime(timezone=True)),
        Column("served_under", Text),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "release_history",
        Column("policy_version", Integer, primary_key=True, autoincrement=False),
        Column("fingerprint", Text, nullable=False),
        Column("release_id", Text, nullable=False),
        Column("previous", Text),
        Column("action", Text, nullable=False),
        Column("adapters", Integer, nullable=False),
        Column("changed", Integer, nullable=False),
        Column("at", DateTime(timezone=True), nullable=False),
        Column("actor", Text, nullable=False),
    )
    op.create_table(
        "publications",
        Column("fingerprint", Text, primary_key=True),
        Column("concept", Text, primary_key=True),
        Column("policy_version", Integer, primary_key=True),
        Column("outcome", Text, nullable=False),
        Column("digest", Text, nullable=False),
        Column("recipe", Text, nullable=False),
        Column("at", DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "holds",
        Column("fingerprint", Text, primary_key=True),
        Column("concept", Text, primary_key=True),
        Column("cause", Text, primary_key=True),
        Column("digest", Text, nullable=False),
        Column("reason", Text, nullable=False),
    )
    op.create_table(
        "demand",
        Column("concept", Text, primary_key=True),
        Column("asked_at", DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "trainers",
        Column("fingerprint", Text, primary_key=True),
        Column("holder", Text, nullable=False),
        Column("expires_at", DateTime(timezone=True), nullable=False),
        Column("recipe", Text, nullable=False),
        Column("stage", Text, nullable=False),
        Column("done", Float, nullable=False),
        Column("total", Integer, nullable=False),
    )
    op.create_table(
        "api_keys",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        Column("name", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("tenant", Text, nullable=False),
        Column("rate_limit", Integer),
        Column("created_at", DateTime(timezone=True), nullable=False),
        Column("revoked_at", DateTime(timezone=True)),
    )
    op.create_table(
        "audit",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("at", Text, nullable=False),
        Column("actor", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("subject", Text, nullable=False, index=True),
        Column("details", Text, nullable=False),
        Column("previous", Text, nullable=False),
        Column("hash", Text, nullable=False),
    )
    op.create_table(
        "reviews",
        Column("id", Text, primary_key=True),
        Column("status", Text, nullable=False, index=True),
        Column("concept", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("prompt", Text, nullable=False),
        Column("tenant", Text, nullable=False),
        Column("job_id", Text, nullable=False),
        Column("score", Float, nullable=False),
        Column("outcome", Text, nullable=False),
        Column("times", Integer, nullable=False),
        Column("seen_at", DateTime(timezone=True), nullable=False),
        Column("alias", Text),
        Column("notice_id", Text),
        Column("picture", LargeBinary),
    )
    versions = {"version": 0, "hierarchy_version": 0, "scope_version": 0}
    op.bulk_insert(head, [{"database_id": secrets.token_hex(8), **versions}])
