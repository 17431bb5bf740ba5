"""The tables of releases, and of what training owes them."""

from sqlalchemy import Boolean, Column, Index, Integer, Table, Text, false

from dyme_service.db.schema import FreeText, Instant, metadata

# The release in force for each model.
releases = Table(
    "releases",
    metadata,
    Column("fingerprint", FreeText, primary_key=True),
    Column("release_id", FreeText, nullable=False),
    Column("served_at", Instant),
    Column("served_under", FreeText),
    Column("served_judged", Boolean, nullable=False, server_default=false()),
)

release_history = Table(
    "release_history",
    metadata,
    Column("policy_version", Integer, primary_key=True, autoincrement=False),
    Column("fingerprint", FreeText, nullable=False),
    Column("release_id", FreeText, nullable=False),
    Column("previous", FreeText),
    Column("action", FreeText, nullable=False),
    Column("adapters", Integer, nullable=False),
    Column("changed", Integer, nullable=False),
    Column("at", Instant, nullable=False),
    Column("actor", FreeText, nullable=False),
    # False for a release of 0.1.0 or 0.2.0 until its file in the store has been converted.
    Column("has_rows", Boolean, nullable=False, server_default=false()),
)

# What a concept has on a model from one policy version on. Every release follows from these rows.
release_entries = Table(
    "release_entries",
    metadata,
    Column("fingerprint", FreeText, primary_key=True),
    Column("concept", FreeText, primary_key=True),
    Column("policy_version", Integer, primary_key=True),
    # What the version did, and to which adapter. Timelines read these and parse no JSON.
    Column("outcome", FreeText, nullable=False),
    Column("digest", FreeText, nullable=False),
    Column("recipe", FreeText, nullable=False),
    Column("name", FreeText),
    Column("compositions", FreeText),
    # The published entry and the rejected one, as JSON.
    Column("published", Text),
    Column("rejected", Text),
    Index("release_entries_by_version", "fingerprint", "policy_version"),
)

holds = Table(
    "holds",
    metadata,
    Column("fingerprint", FreeText, primary_key=True),
    Column("concept", FreeText, primary_key=True),
    Column("cause", FreeText, primary_key=True),
    Column("digest", FreeText, nullable=False),
    Column("reason", FreeText, nullable=False),
)

demand = Table(
    "demand",
    metadata,
    Column("concept", FreeText, primary_key=True),
    Column("asked_at", Instant, nullable=False),
)
