"""The tables of releases, and of what training owes them."""

from sqlalchemy import JSON, Column, Integer, LargeBinary, Table, Text

from dyme_service.db.schema import FreeText, Instant, metadata

# The release in force for each model. Its body is here, so that the policy loads with no store.
releases = Table(
    "releases",
    metadata,
    Column("fingerprint", FreeText, primary_key=True),
    Column("release_id", FreeText, nullable=False),
    Column("served_at", Instant),
    Column("served_under", FreeText),
    Column("body", LargeBinary, nullable=False),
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
)

# The concepts in which a release differs from the one before, and a release of those alone.
release_differences = Table(
    "release_differences",
    metadata,
    Column("policy_version", Integer, primary_key=True, autoincrement=False),
    Column("base_id", Text, nullable=False),
    Column("release_id", Text, nullable=False),
    Column("concepts", JSON, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

publications = Table(
    "publications",
    metadata,
    Column("fingerprint", FreeText, primary_key=True),
    Column("concept", FreeText, primary_key=True),
    Column("policy_version", Integer, primary_key=True),
    Column("outcome", FreeText, nullable=False),
    Column("digest", FreeText, nullable=False),
    Column("recipe", FreeText, nullable=False),
    Column("at", Instant, nullable=False),
    # What the adapter could be served for. Null in a row of 0.1.0 until it is first read.
    Column("name", FreeText),
    Column("compositions", FreeText),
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
