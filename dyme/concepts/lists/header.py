"""Finds a table's header row, which may have title rows above it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from dyme.concepts.concept import Kind
from dyme.concepts.lists.columns import LEVELS, MULTIPLE, column_of, kind_of, kind_under
from dyme.concepts.lists.names import is_plain_phrase

HEADER_ROWS = 30
"""The number of rows at the top of a table that are searched for its header."""

_LONG = re.compile(r"\w{4,}")
_HEADING = re.compile(
    r"\b(?:lists?|notices?|take-?downs?|schedule|exhibit|annex|appendix|names|characters|artists"
    r"|celebrities|concepts|protected|confidential)\b|[:：]$|^titles?$|^# ",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TableRow:
    """A row that is not blank, with the number that a spreadsheet shows for it."""

    number: int
    cells: list[str]

    @cached_property
    def filled(self) -> tuple[str, ...]:
        return tuple(text for cell in self.cells if (text := cell.strip().lower()))


@dataclass(frozen=True)
class TableHeader:
    """A table's header row, with the list column that each of its cells stands for."""

    row: TableRow
    columns: dict[int, str]
    """The name of each recognised column, by the index of its cell."""

    @classmethod
    def of(cls, row: TableRow) -> "TableHeader":
        """Read a row as a header. A synonym such as "Studio" yields to an exact column name."""
        cells = list(enumerate(row.cells[:1000]))
        columns = {i: column for i, cell in cells if (column := column_of(cell, synonyms=False))}
        taken = set(columns.values()).difference(MULTIPLE)
        for index, cell in cells:
            if (column := column_of(cell)) and column not in taken:
                columns.setdefault(index, column)
                # Two columns of names are both kept, to be refused: ignoring one would lose it.
                taken |= {column}.difference((*MULTIPLE, "character"))
        if "series" not in taken:  # Title, but only left of Character: elsewhere it may be a job
            characters = (i for i in columns if "character" in row.cells[i].lower())
            before = cells[: next(characters, 0)]
            titles = (i for i, cell in before if cell.strip().lower() in ("title", "work"))
            columns |= dict.fromkeys(islice(titles, 1), "series")
        if set(columns.values()).isdisjoint(LEVELS):  # Actor, but not beside Film or Character
            people = (i for i, cell in cells if kind_under(cell) in ("person", "style"))
            columns |= dict.fromkeys(islice(people, 1), "character")
        return cls(row, dict(sorted(columns.items())))

    @property
    def cells(self) -> list[str]:
        return self.row.cells

    @cached_property
    def kind(self) -> Kind:
        """The kind that the header of the names gives them."""
        headers = (self.cells[i] for i, column in self.columns.items() if column == "character")
        return kind_under(next(headers, ""))


def find_header(top: Sequence[TableRow]) -> TableHeader | None:
    """The likeliest header among a table's first rows. It must have a column of names."""
    headers = [
        header
        for index, header in enumerate(map(TableHeader.of, top))
        if set(header.columns.values()) & set(LEVELS) and not _is_data(header, index, top)
    ]
    return max(headers, key=_likelihood, default=None)


def is_heading(text: str) -> bool:
    """Whether a line reads as a heading: "Schedule A", "Disney characters", "Pixar:"."""
    return bool(_HEADING.search(text[:300].strip()))


def _likelihood(header: TableHeader) -> tuple[bool, bool, int, bool]:
    """Sort key that ranks a header above title rows such as "Claimant | Disney"."""
    filled, columns = header.row.filled, set(header.columns.values())
    is_label = filled[0].endswith(":") and len(header.columns) < len(filled)
    is_exact = any(column_of(cell, synonyms=False) for cell in filled)
    return not is_label, is_exact or len(columns) > 1, len(columns), "character" in columns


def _is_data(header: TableHeader, index: int, top: Sequence[TableRow]) -> bool:
    """Whether a row of the list only looks like a header, as "Ilsa Verrow | artist" does."""
    filled = header.row.filled
    if len(filled) == 1:
        names_above = [row for row in top[:index] if not is_heading(row.filled[0])]
        # One line above "Name" or "Character" is a title. Above "Brand" it is as likely a name.
        titles = column_of(filled[0], synonyms=False) == "character"
        is_amid_names = len(names_above) > titles and header.row.number - top[0].number == index
        # Lists of classes begin with "person".
        return index >= 4 or filled == ("person",) or (is_amid_names and bool(kind_of(filled[0])))
    position = min(header.columns)
    long_words = " ".join(_LONG.findall(filled[0]))
    follows_a_name = not column_of(filled[0]) and not is_plain_phrase(long_words)
    if follows_a_name and index and _is_like(top[index - 1], header.row):
        return True
    if len(header.columns) > 1 or not kind_of(header.cells[position]):
        return False
    others = [
        cell.strip()
        for row in top
        if len(row.filled) > 1 and row.filled != filled
        for cell in row.cells[position : position + 1]
    ]
    are_kinds = 2 * sum(bool(kind_of(cell)) for cell in others) > len(others)
    return are_kinds or (follows_a_name and all(map(is_plain_phrase, others)))


def _is_like(above: TableRow, row: TableRow) -> bool:
    """Whether `above` is the row just before `row`, has as many cells, and is not a heading."""
    is_next = above.number + 1 == row.number
    return is_next and len(above.filled) == len(row.filled) and not is_heading(above.filled[0])
