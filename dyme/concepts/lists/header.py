"""Which row of a table is its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dyme.concepts.lists.columns import LEVELS, MULTIPLE, column_of, kind_of
from dyme.concepts.lists.names import is_plain_phrase

TITLE_ROWS = 30
"""How far down a header is looked for."""

_LONG = re.compile(r"\w{4,}")
_HEADING = re.compile(
    r"\b(?:lists?|notices?|take-?downs?|schedule|exhibit|annex|appendix|names|characters|artists"
    r"|celebrities|concepts|protected|confidential)\b|[:：]$|^titles?$",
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
    """A row, read as the names of the columns."""

    row: TableRow
    columns: dict[int, str]
    """The columns that are understood, by position."""

    @classmethod
    def of(cls, row: TableRow) -> "TableHeader":
        """A synonym such as "Studio" counts only where no other header gives its column."""
        cells = list(enumerate(row.cells[:1000]))
        columns = {i: column for i, cell in cells if (column := column_of(cell, synonyms=False))}
        taken = set(columns.values()).difference(MULTIPLE)
        for index, cell in cells:
            if (column := column_of(cell)) and column not in taken:
                columns.setdefault(index, column)
                # Two columns of names are both kept, to be refused: ignoring one would lose it.
                taken |= {column}.difference((*MULTIPLE, "character"))
        return cls(row, dict(sorted(columns.items())))

    @property
    def cells(self) -> list[str]:
        return self.row.cells


def find_header(top: Sequence[TableRow]) -> TableHeader | None:
    """The likeliest header among the first rows. One of its columns is a level of the path."""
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
    """Ranks a header above "Name: | J. Smith" and "Claimant | Disney", which are titles."""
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
    """Whether the row above has the same shape, as a title would not."""
    is_next = above.number + 1 == row.number
    return is_next and len(above.filled) == len(row.filled) and not is_heading(above.filled[0])
