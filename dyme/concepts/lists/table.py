"""Reads a table's rows as list items, handling titles, repeated headers and blank cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

from dyme.concepts.lists.columns import LEVELS, MULTIPLE, ListItem, column_of, kind_of
from dyme.concepts.lists.header import HEADER_ROWS, TableHeader, TableRow, find_header, is_heading
from dyme.concepts.lists.limits import BadList
from dyme.concepts.lists.markup import without_markup
from dyme.errors import quoted

_DITTO = re.compile(r"""["”〃]|''|ditto|(?:same )?as above""", re.IGNORECASE)
_COUNTED = r"(?:names|characters|rows|items|entries)"
_LABEL = r"(?:notes?|source|date|signed|(?:prepared|exported|generated|updated)(?: by| on)?):"
_FOOTER = re.compile(
    rf"(?:grand |sub-?)?totals?(?: {_COUNTED})?(?::\s*|\t)[\d,. ]+{_COUNTED}?|page \d+ of \d+"
    rf"|{_LABEL}[ \t][^\t\n]+|(?:this list|these|the above|please) (?-i:[a-z])[^\t\n]{{20,}}\.",
    re.IGNORECASE,
)
"""Matches a total or a note, in a row's filled cells joined by tabs.

A note is one line of one cell, since another may hold a name. "These Final Hours" is a title.
"""


def table_items(rows: Iterable[TableRow], source: str, warnings: list[str]) -> Iterator[ListItem]:
    """Yield the items under a table's header, or of a table that has none."""
    rows = iter(rows)
    top = list(islice(rows, HEADER_ROWS))
    header = find_header(top)
    if header is None:
        yield from _unheaded_items(top, rows, source, warnings)
        return
    _check(header, source, warnings)
    titles = top[: top.index(header.row)]
    warnings.extend(_skipped(row, source) for row in titles)
    above = [""] * len(LEVELS)
    unread = tuple(("Notes", " ".join(row.cells).strip()) for row in titles)
    below = _without_footers(chain(top[len(titles) + 1 :], rows), source, warnings)
    for row in _body(below, titles, header, source, warnings):
        if _repeats(row, header):
            header = TableHeader.of(row)
            continue
        place = f"{source}, row {row.number}"
        cells = _cells(row, header, place, warnings)
        if len(header.columns) < len(header.cells):
            unread += tuple(
                (header.cells[index].strip() or "Notes", text)
                for index, text in enumerate(map(str.strip, row.cells))
                if text and index not in header.columns
            )
        if not cells:
            continue
        levels = [cells.pop(level, "") for level in LEVELS]
        first = next((i for i, name in enumerate(levels) if name), len(levels))
        # The last level is a name, even if that is Ditto.
        above = [
            old if i < first or (_DITTO.fullmatch(new) and any(levels[i + 1 :])) else new
            for i, (old, new) in enumerate(zip(above, levels, strict=True))
        ]
        if not any(above) or ("parent" in cells and not any(levels)):
            raise BadList(place, "the row has no name. Fill one in, or delete the row.")
        if not any(levels):
            warnings.append(f"{place}: the row has no name, so it adds to the row above.")
        path = tuple(filter(None, above))
        yield ListItem(place, path, cells, not above[-1], unread=unread, kind=header.kind)
        unread = ()


def _body(
    rows: Iterable[TableRow],
    titles: Sequence[TableRow],
    header: TableHeader,
    source: str,
    warnings: list[str],
) -> Iterator[TableRow]:
    """Yield a table's rows, without the title rows that are repeated above a repeated header."""
    texts = {row.filled for row in titles}
    held: list[TableRow] = []
    for like_title, run in groupby(rows, lambda row: row.filled in texts):
        if like_title:
            held = list(run)
            continue
        for row in run:
            if held and _repeats(row, header):
                warnings.extend(_skipped(title, source) for title in held[-len(titles) :])
                del held[-len(titles) :]
            yield from (*held, row)
            held = []
    yield from held


def _without_footers(
    rows: Iterable[TableRow], source: str, warnings: list[str]
) -> Iterator[TableRow]:
    for row in rows:
        if _FOOTER.fullmatch("\t".join(filter(None, map(str.strip, row.cells)))):
            warnings.append(_skipped(row, source, "a total or a note"))
        else:
            yield row


def _repeats(row: TableRow, header: TableHeader) -> bool:
    return sorted(row.filled) == sorted(header.row.filled)


def _skipped(row: TableRow, source: str, role: str = "a title") -> str:
    return f'{source}, row {row.number}: skipped "{" ".join(row.cells).strip()[:60]}" as {role}.'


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
    if header.kind == "style" and {"kind", "type"}.isdisjoint(seen):
        warnings.append(
            f'{place}: the names under "{seen["character"][:60]}" are read as art styles. To erase '
            'the likenesses of these people, head the column "Celebrity".'
        )
    lone, *others = header.row.filled
    if not others and not column_of(lone, synonyms=False):
        warnings.append(f'{place}: "{lone}" is read as the header. If it is a name, add a header.')


def check_width(row: TableRow, header: TableHeader, place: str) -> None:
    """Refuse a row that has text past its header's last cell."""
    if any(map(str.strip, row.cells[len(header.cells) :])):
        raise BadList(
            place,
            f"the row has {len(row.cells)} cells and the header has {len(header.cells)}. Put "
            "quotation marks around text that holds the separator, or add the missing header.",
        )


def _cells(row: TableRow, header: TableHeader, place: str, warnings: list[str]) -> dict[str, str]:
    check_width(row, header, place)
    cells: dict[str, str] = {}
    for index, text in enumerate(map(without_markup, row.cells)):
        if text and (column := header.columns.get(index)):
            cells[column] = f"{cells[column]}|{text}" if column in cells else text
        elif text and not text.isdigit() and not header.cells[index].strip():
            warnings.append(f'{place}: "{text[:60]}" is ignored, as its column has no header.')
    return cells


def _unheaded_items(
    top: Sequence[TableRow], rest: Iterable[TableRow], source: str, warnings: list[str]
) -> Iterator[ListItem]:
    """Yield the items of a table with no header: a column of names, and perhaps of their kinds."""
    first = next((row for row in top if not is_heading(row.filled[0])), None)
    if first and all(map(column_of, first.filled)) and not kind_of(first.filled[0]):
        raise BadList(
            f"{source}, row {first.number}",
            f'the header {quoted(first.filled)} has no column of names. Add one headed "Name".',
        )
    with_kind = sum(len(row.filled) == 2 and bool(kind_of(row.filled[1])) for row in top)
    if has_kinds := 2 * with_kind > len(top):
        warnings.append(
            f"{source}: there is no header, so the columns are read as Name and Kind. If that "
            "is wrong, add a header row."
        )
    for row in _without_footers(chain(top, rest), source, warnings):
        place = f"{source}, row {row.number}"
        name, *others = [*filter(None, map(without_markup, row.cells))] or [""]
        if len(others) > has_kinds:
            raise BadList(
                place,
                "there are several columns, and no header says which holds the names. Add a first "
                'row with "name", or with "brand", "series" and "character".',
            )
        if not others and (has_kinds or is_heading(name)):
            warnings.append(
                f'{place}: "{name[:60]}" looks like a heading, and is read as a name. If it is a '
                'heading, delete it or change it to "Name".'
            )
        yield ListItem(place, (name,), {"type": others[0]} if others else {})
