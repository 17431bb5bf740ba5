"""Opens a server's database, and prints its records, for the commands that work on them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dyme_adapters.errors import DymeError
from dyme_cli.options import option

if TYPE_CHECKING:
    from dyme_service.db.database import Database

JsonOption = Annotated[bool, option("json", "Print JSON.")]


def open_database(url: str | None, data: Path, *, create: bool = False) -> "Database":
    """Open and migrate the database. Without `create`, a mistyped path is an error."""
    from dyme_service.db.database import Database, database_url

    database = Database(database_url(url, data))
    if not create and database.is_absent:
        raise DymeError(
            f"There is no database at {database.url}. Give the server's --data or --database."
        )
    database.migrate()
    return database


def print_json(records: Iterable[Any]) -> None:
    plain = [record if isinstance(record, dict) else asdict(record) for record in records]
    typer.echo(json.dumps(plain, indent=2, default=lambda moment: moment.isoformat()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print one line a row, never wrapped or cut, so that it can be piped."""
    lines = [[_printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _printable(cell: object) -> str:
    text = "-" if cell in (None, "") else str(cell)
    return text if text.isprintable() else ascii(text)
