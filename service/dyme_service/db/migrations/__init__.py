"""Alembic's scripts. They ship in the package and run at every start, so there is no ini file."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from dyme_adapters.errors import DymeError

_ALEMBIC = threading.Lock()
"""Lets one migration run at a time, since Alembic keeps it in module globals."""


def upgrade(tx: Connection) -> None:
    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        with _ALEMBIC:
            command.upgrade(config, "head")
    except CommandError as error:
        raise DymeError(f"A newer dyme wrote this database ({error}). Upgrade dyme.") from error
