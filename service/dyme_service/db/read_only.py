"""Opens a database to look at it. Nothing in it is migrated, written or created."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy.exc import ProgrammingError

from dyme_adapters.errors import DymeError
from dyme_service.db import migrations, sqlite_file
from dyme_service.db.database import Database


def require_database(url: str) -> str:
    """The last migration of a database that a server has started on. Raises for any other."""
    with closing(Database(url, read_only=True)) as database:
        if revision := database.revision():
            return revision
    raise DymeError(
        f"There is no dyme database at {database.name}. Give the server's --data or --database."
    )


@contextmanager
def read_only_database(url: str) -> Iterator[Database]:
    """The database, read-only. An earlier dyme's SQLite file is read from a migrated copy."""
    outdated = require_database(url) != migrations.revisions()[0]
    with ExitStack() as held:
        database = held.enter_context(closing(Database(url, read_only=True)))
        if outdated and database.file:
            copy = Path(held.enter_context(TemporaryDirectory()), "dyme.db")
            sqlite_file.back_up(database.file, copy)
            with closing(Database.at(copy)) as scratch:
                scratch.migrate()
            database = held.enter_context(closing(Database.at(copy, read_only=True)))
        try:
            yield database
        except ProgrammingError as error:
            if not outdated:
                raise
            raise DymeError(
                f"An earlier dyme wrote {database.name}, and this command does not migrate it. "
                "Run it with that dyme, or once a server of this one has started."
            ) from error
