"""From rows of cells to items: titles, the header, and cells that continue the row above."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from dyme.concepts.lists.columns import LEVELS, MULTIPLE, ListItem, column_of
from dyme.concepts.lists.limits import BadList

TITLE_ROWS = 30
"""How far down a header is looked for."""


class TableRow(NamedTuple):
    number: int
    cells: list[str]

    @property
    def filled(self) -> tuple[str, ...]:
        return tuple(text for cell in self.cells if (text := cell.strip().lower()))


@dataclass(frozen=True)
class TableHeader:
    row: TableRow
    columns: dict[int, str]
    """The columns that are understood, by position."""

    @property
    def cells(self) -> list[str]:
        return self.row.cells


def find_header(top: Sequence[TableRow]) -> TableHeader | None:
    """The row that names the most columns, one of them a level of the path."""
    headers = [
        header
        for index, row in enumerate(top)
        if set((header := _as_header(row)).columns.values()) & set(LEVELS)
        # Far down a list of names, a lone "Character" is one of the names.
        and (len(row.filled) > 1 or index < 4)
    ]
    return max(headers, key=lambda header: len(set(header.columns.values())), default=None)


def _as_header(row: TableRow) -> TableHeader:
    cells = list(enumerate(row.cells[:1000]))
    exact = {i: column for i, cell in cells if (column := column_of(cell, synonyms=False))}
    taken = set(exact.values()).difference(MULTIPLE)
    loose = {i: column for i, cell in cells if (column := column_of(cell)) and column not in taken}
    return TableHeader(row, dict(sorted((loose | exact).items())))


def table_items(rows: Iterable[TableRow], source: str, warnings: list[str]) -> Iterator[ListItem]:
    rows = iter(rows)
    top = list(islice(rows, TITLE_ROWS))
    header = find_header(top)
    if header is None:
        yield from (_lone_name(row, source) for row in chain(top, rows))
        return
    _check(header, source, warnings)
    titles = top[: top.index(header.row)]
    warnings.extend(
        f'{source}, row {row.number}: skipped "{" ".join(row.cells).strip()[:60]}" as a title.'
        for row in titles
    )
    repeats = {row.filled for row in (*titles, header.row)}
    above = [""] * len(LEVELS)
    for row in chain(top[len(titles) + 1 :], rows):
        if row.filled in repeats:
            continue
        if sorted(row.filled) == sorted(header.row.filled):
            header = _as_header(row)
            continue
        place = f"{source}, row {row.number}"
        cells = _cells(row, header, place)
        if not cells:
            continue
        levels = [cells.pop(level, "") for level in LEVELS]
        first = next((i for i, name in enumerate(levels) if name), len(levels))
        above = above[:first] + levels[first:]
        if not any(above) or ("parent" in cells and not any(levels)):
            raise BadList(place, "the row has no name. Fill one in, or delete the row.")
        if not any(levels):
            warnings.append(f"{place}: the row has no name, so it adds to the row above.")
        yield ListItem(place, tuple(filter(None, above)), cells)


def _check(header: TableHeader, source: str, warnings: list[str]) -> None:
    place = f"{source}, row {header.row.number}"
    seen: dict[str, str] = {}
    for index, cell in enumerate(map(str.strip, header.cells)):
        column = header.columns.get(index)
        if column is None:
            if cell:
                warnings.append(f'{place}: the column "{cell[:60]}" is ignored.')
        elif column in seen and column not in MULTIPLE:
            raise BadList(
                place, f'the columns "{seen[column]}" and "{cell}" mean the same. Rename one.'
            )
        else:
            seen[column] = cell


def _cells(row: TableRow, header: TableHeader, place: str) -> dict[str, str]:
    if any(map(str.strip, row.cells[len(header.cells) :])):
        raise BadList(
            place,
            f"the row has {len(row.cells)} cells and the header has {len(header.cells)}. Put "
            "quotation marks around text that holds the separator, or add the missing header.",
        )
    cells: dict[str, str] = {}
    for index, column in header.columns.items():
        if index < len(row.cells) and (text := row.cells[index].strip()):
            cells[column] = f"{cells[column]}|{text}" if column in cells else text
    return cells


def _lone_name(row: TableRow, source: str) -> ListItem:
    place = f"{source}, row {row.number}"
    names = tuple(filter(None, map(str.strip, row.cells)))
    if len(names) > 1:
        raise BadList(
            place,
            "there are several columns, and no header says which holds the names. Add a first "
            'row with "name", or with "brand", "series" and "character".',
        )
    return ListItem(place, names)
