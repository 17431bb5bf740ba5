"""Gives a new database the empty tables of a release, as its data folder has them."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import DateTime, MetaData, event

from dyme_service.db.database import Database

RELEASED = Path(__file__).parents[2] / "released"


def tables_in(file):
    """Read a SQLite file's tables, with types that PostgreSQL has too."""
    tables = MetaData()

    @event.listens_for(tables, "column_reflect")
    def generic(inspector, table, column):
        kind = column["type"].as_generic()
        column["type"] = DateTime(timezone=True) if isinstance(kind, DateTime) else kind
        if kind.python_type is bool and column["default"]:
            column["default"] = f"'{column['default']}'"

    with closing(Database.at(file, read_only=True)) as old, old.read() as source:
        tables.reflect(source)
    return tables


def copy_tables(file, url, filled=None):
    """Make a file's tables at `url`, with the rows of those that are `filled`, by default all."""
    tables = tables_in(file)
    with (
        closing(Database.at(file, read_only=True)) as old,
        closing(Database(url)) as new,
        old.read() as source,
        new.write() as target,
    ):
        tables.create_all(target)
        if not new.file:
            target.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
        for table in (tables.tables[name] for name in filled or tables.tables):
            for row in source.execute(table.select()).mappings():
                target.execute(table.insert().values(dict(row)))
    return tables.tables


def start_as(release, url, rows=()):
    """Make the database that a release made at its first start, and add (table, row) pairs."""
    file = RELEASED / release / "data" / "dyme.db"
    tables = copy_tables(file, url, ["alembic_version"])
    versions = dict.fromkeys(["version", "hierarchy_version", "scope_version"], 0)
    with closing(Database(url)) as database, database.write() as tx:
        for table, row in [("policy_head", {"database_id": "earlier", **versions}), *rows]:
            tx.execute(tables[table].insert().values(row))
