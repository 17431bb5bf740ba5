"""Reads some columns, by name, from a table that is not a list but is saved as lists are."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import dropwhile
from pathlib import Path

from dyme.concepts.lists import decode, read_file
from dyme.concepts.lists.delimited import text_rows
from dyme.concepts.lists.header import HEADER_ROWS, TableHeader, TableRow
from dyme.concepts.lists.limits import BadList, ListLimits, ListTooLarge
from dyme.concepts.lists.names import clean
from dyme.concepts.lists.table import check_width
from dyme.concepts.lists.workbook import SIGNATURES, unpack_sheets
from dyme.errors import quoted


def read_columns(path: Path, names: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place, and its cells under the lower-case `names`. Raises BadList."""
    limits, find = ListLimits(), partial(_find_header, names=names)
    if len(data := read_file(path, limits)) > limits.max_bytes:
        raise ListTooLarge(path.name, f"the file is over {limits.max_bytes >> 20} MB. Split it.")
    if data.startswith(SIGNATURES):
        visible = (each for each in unpack_sheets(data, path.name, limits) if not each["hidden"])
        tables = {
            f'{path.name}, sheet "{sheet["name"]}"': [TableRow(*row) for row in sheet["rows"]]
            for sheet in visible
        }
    else:
        tables = {path.name: [*text_rows(decode(data, path.name)[0], path.name, find)]}
    headers = {source: h for source, rows in tables.items() if (h := find(rows[:HEADER_ROWS]))}
    if not headers:
        raise BadList(path.name, f"no row has the headings {quoted(names)}. Add them at the top.")
    for source, header in headers.items():
        for row in dropwhile(header.row.__ne__, tables[source]):
            place = f"{source}, row {row.number}"
            if again := find([row]):
                header = again
                if len(header.columns) > len(names):
                    raise BadList(place, f"one of {quoted(names)} heads two columns. Rename one.")
                continue
            check_width(row, header, place)
            cells = {name: row.cells[at : at + 1] for at, name in header.columns.items()}
            if any(wanted := ["".join(cells[name]).strip() for name in names]):
                yield place, wanted


def _find_header(top: Sequence[TableRow], names: Sequence[str]) -> TableHeader | None:
    """The first row that has all the names."""
    for row in top:
        headings = (clean(cell).lower().rstrip(" :*") for cell in row.cells)
        columns = {at: heading for at, heading in enumerate(headings) if heading in names}
        if set(columns.values()) == set(names):
            return TableHeader(row, columns)
    return None
