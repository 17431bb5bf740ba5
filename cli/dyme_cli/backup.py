"""`dyme backup` and `dyme restore`: the embedded database, to and from one file."""

from pathlib import Path
from typing import Annotated

import typer

from dyme_adapters.errors import DymeError
from dyme_cli.options import DATA, DatabaseOption, DataOption, StoreOption, option


def backup(
    out: Annotated[Path, option("out", "The file to write.", dir_okay=False)],
    data: DataOption = DATA,
    database: DatabaseOption = None,
) -> None:
    """Copy the embedded database to one file, and check it. The server may be running."""
    from dyme_service.db import sqlite_file
    from dyme_service.db.read_only import require_database

    url, file = _embedded(database, data, "pg_dump")
    require_database(url)
    if not out.parent.is_dir():
        raise DymeError(f"There is no folder {out.parent}.")
    sqlite_file.back_up(file, out)
    typer.echo(f"Backed up {file} to {out}. The adapters are not in it: copy the store as well.")


def restore(
    file: Annotated[
        Path, typer.Argument(help="A file that `dyme backup` wrote.", exists=True, dir_okay=False)
    ],
    data: DataOption = DATA,
    database: DatabaseOption = None,
    store: StoreOption = None,
) -> None:
    """Put a backup in the embedded database's place, and keep that. Stop the server first."""
    from dyme_adapters.bucket import Bucket
    from dyme_service.db import sqlite_file
    from dyme_service.db.database import Database
    from dyme_service.db.read_only import read_only_database
    from dyme_service.policy.watermark import PolicyWatermark

    url, target = _embedded(database, data, "pg_restore")
    if not Database.at(file, read_only=True).revision():
        raise DymeError(f"{file} is not a dyme database. Give a file that `dyme backup` wrote.")
    kept = sqlite_file.restore(file, target)
    typer.echo(f"Restored {target} from {file}.")
    if kept:
        typer.echo(f"The database that was there is kept as {kept}.")
    if (bucket := Bucket(store or data / "store", create=False)).is_absent:
        typer.echo(
            f"There is no store at {bucket.location}, so later takedowns could not be looked for. "
            "Put the store back, then run `dyme recover` with the server's --store."
        )
        return
    with read_only_database(url) as restored:
        behind = PolicyWatermark(restored, bucket).conflict()
    if behind:
        typer.echo("The policy has changed since that backup. Run `dyme recover` before serving.")


def _embedded(database: str | None, data: Path, instead: str) -> tuple[str, Path]:
    """The URL and the file of a SQLite database."""
    from dyme_service.db.database import Database, database_url

    url = database_url(database, data)
    if file := Database(url).file:
        return url, file
    raise DymeError(f"This command is for the embedded database. For PostgreSQL, use {instead}.")
