"""INSERT ... ON CONFLICT DO UPDATE, which SQLAlchemy has only for each database apart."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite


def upsert(
    tx: Connection, table: Table, rows: Sequence[Mapping[str, Any]], add: tuple[str, ...] = ()
) -> None:
    """Insert rows, or replace those that have their keys. The columns in `add` are summed."""
    if rows:
        tx.execute(_upserting(tx.dialect.name, table, add), rows)


@cache
def _upserting(dialect: str, table: Table, add: tuple[str, ...]) -> Insert:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    replaced = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
    summed = {name: table.c[name] + insert.excluded[name] for name in add}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=replaced | summed)
