"""Makes a new database from the declared tables, and migrates an earlier one with Alembic.

The scripts ship in the package and run at every start, so there is no ini file.
"""

import secrets
import threading
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from dyme_adapters.errors import DymeError
from dyme_service.db import release_tables, search_tables, tables  # noqa: F401 (they fill metadata)
from dyme_service.db.schema import metadata

_FOLDER = Path(__file__).parent
_ALEMBIC = threading.Lock()
"""Lets one migration run at a time, since Alembic keeps it in module globals."""


@cache
def revisions() -> list[str]:
    """The migrations that this dyme has, newest first."""
    return [script.revision for script in ScriptDirectory(_FOLDER).walk_revisions()]


def revision(tx: Connection) -> str | None:
    """A database's last migration, or None if it is new. Raises if that is unknown."""
    current = MigrationContext.configure(tx).get_current_revision()
    if current and current not in revisions():
        raise DymeError(f"A newer dyme wrote this database (migration {current}). Upgrade dyme.")
    return current


def upgrade(tx: Connection) -> None:
    if (current := revision(tx)) is None:
        metadata.create_all(tx, checkfirst=False)
        versions = {"version": 0, "hierarchy_version": 0, "scope_version": 0}
        tx.execute(tables.head.insert().values(database_id=secrets.token_hex(8), **versions))
        MigrationContext.configure(tx).stamp(ScriptDirectory(_FOLDER), "head")
    elif current != revisions()[0]:
        config = Config(attributes={"connection": tx})
        config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        with _ALEMBIC:
            command.upgrade(config, "head")
