"""Releases become rows: each publication gains its entries, from the release in force.

Earlier releases lie in the store, which a migration cannot read. `releases/conversion.py` brings
those in when a server starts.
"""

import json

import sqlalchemy as sa
from alembic import op

from dyme_adapters.canonical import canonical_json

revision = "0010"
down_revision = "0009"

NEWEST_ROWS = sa.text(
    "SELECT concept, max(policy_version) FROM release_entries "
    "WHERE fingerprint = :model GROUP BY concept"
)
FILL = sa.text(
    "UPDATE release_entries SET published = :published, rejected = :rejected, "
    "name = coalesce(name, :name), compositions = coalesce(compositions, :compositions) "
    "WHERE fingerprint = :model AND concept = :concept AND policy_version = :version"
)


def upgrade() -> None:
    op.rename_table("publications", "release_entries")
    op.add_column("release_entries", sa.Column("published", sa.Text))
    op.add_column("release_entries", sa.Column("rejected", sa.Text))
    op.create_index(
        "release_entries_by_version", "release_entries", ["fingerprint", "policy_version"]
    )
    op.add_column(
        "release_history",
        sa.Column("has_rows", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    tx = op.get_bind()
    for model, body in tx.execute(sa.text("SELECT fingerprint, body FROM releases")).all():
        release = json.loads(bytes(body))
        rows = [
            {"model": model, "concept": concept, "version": version} | _columns(release, concept)
            for concept, version in tx.execute(NEWEST_ROWS, {"model": model}).all()
        ]
        if rows:
            tx.execute(FILL, rows)
    op.execute("UPDATE release_entries SET name = '', compositions = '' WHERE name IS NULL")
    op.execute(
        "UPDATE release_history SET has_rows = true WHERE policy_version IN "
        "(SELECT max(policy_version) FROM release_history GROUP BY fingerprint)"
    )
    op.drop_column("release_entries", "at")
    op.drop_column("releases", "body")
    op.drop_table("release_differences", if_exists=True)


def _columns(release: dict, concept: str) -> dict[str, str | None]:
    published, rejected = release["entries"].get(concept), release["rejected"].get(concept)
    return {
        "published": published and canonical_json(published),
        "rejected": rejected and canonical_json(rejected),
        "name": published and published["name"],
        "compositions": published and " ".join(published["verification"]["compositions"]),
    }
