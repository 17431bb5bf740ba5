"""Opens a server's database or adapter store for a command, and prints tables and JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dyme_adapters.errors import DymeError
from dyme_cli.options import option

if TYPE_CHECKING:
    from dyme_adapters.store import Store
    from dyme_service.db.database import Database

JsonOption = Annotated[bool, option("json", "Print JSON.")]
Access = Literal["read", "write", "create"]


@contextmanager
def open_database(url: str | None, data: Path, access: Access) -> Iterator["Database"]:
    """Open a server's database. `read` never changes it, and only `create` makes a new one."""
    from dyme_service.db.database import Database, database_url
    from dyme_service.db.read_only import read_only_database, require_database

    url = database_url(url, data)
    if access == "read":
        with read_only_database(url) as database:
            yield database
        return
    if access == "write":
        require_database(url)
    with closing(Database(url)) as database:
        database.migrate()
        yield database


def open_store(store: str | None, data: Path, access: Access) -> "Store":
    """Open the adapter store. A folder that does not exist is an error, unless for `create`."""
    from dyme_adapters.store import Store

    found = Store(store or data / "store", create=access == "create")
    if found.bucket.is_absent:
        raise DymeError(
            f"There is no store at {found.bucket.location}. Give --store, or the server's --data."
        )
    return found


def print_json(records: Iterable[Any]) -> None:
    plain = [record if isinstance(record, dict) else asdict(record) for record in records]
    typer.echo(json.dumps(plain, indent=2, default=lambda moment: moment.isoformat()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Lines are never wrapped or cut, so the output can be piped."""
    lines = [[_printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _printable(cell: object) -> str:
    cell = cell.isoformat(timespec="seconds") if isinstance(cell, datetime) else cell
    text = "-" if cell in (None, "") else str(cell)
    return text if text.isprintable() else ascii(text)
