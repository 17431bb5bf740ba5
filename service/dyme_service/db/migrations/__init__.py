"""Alembic's scripts. They ship in the package and run at every start, so there is no ini file."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from dyme_adapters.errors import DymeError

_FOLDER = Path(__file__).parent
_ALEMBIC = threading.Lock()
"""Lets one migration run at a time, since Alembic keeps it in module globals."""


def revisions() -> list[str]:
    """The migrations that this dyme has, newest first."""
    return [script.revision for script in ScriptDirectory(_FOLDER).walk_revisions()]


def revision(tx: Connection) -> str | None:
    """A database's last migration, or None if it has had none. Raises if it is unknown."""
    current = MigrationContext.configure(tx).get_current_revision()
    if current and current not in revisions():
        raise DymeError(f"A newer dyme wrote this database (migration {current}). Upgrade dyme.")
    return current


def upgrade(tx: Connection) -> None:
    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    if revision(tx) != revisions()[0]:
        with _ALEMBIC:
            command.upgrade(config, "head")
