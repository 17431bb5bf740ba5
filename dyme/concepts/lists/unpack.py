"""A program: a workbook on standard input, its sheets as JSON (null if unreadable) on output.

Its arguments are the bytes of memory that it may use, and the rows that a list may have. It fails
if the workbook is too large.
"""

import io
import json
import sys
from collections.abc import Iterator
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum


def _text(value: object) -> str:
    """Every number is stored as a float: 101 arrives as 101.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[str]]]:
    grid = sheet.to_python(skip_empty_area=False)
    # Only the first cell of a merged range holds its value. Blanks at the left continue the row
    # above anyway; the others are filled in here.
    for (top, left), (bottom, _) in sorted(sheet.merged_cell_ranges or (), key=lambda r: -r[0][1]):
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row) and any(row[:left]):
                row[left] = grid[top][left]
    for number, row in enumerate(grid, 1):
        cells = [_text(value) for value in row]
        if any(map(str.strip, cells)):
            yield number, cells


def _sheets(data: bytes, max_rows: int) -> Iterator[dict[str, object]]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for sheet in workbook.sheets_metadata:
        # Twice the limit is enough to be refused, whatever titles and headers are among them.
        rows = islice(_rows(workbook.get_sheet_by_name(sheet.name)), 2 * max_rows + 100)
        hidden = sheet.visible != SheetVisibleEnum.Visible
        yield {"name": sheet.name, "hidden": hidden, "rows": list(rows)}


def main(memory: int, max_rows: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        sheets = list(_sheets(sys.stdin.buffer.read(), max_rows))
    except CalamineError as error:
        if "limit exceeded" in str(error):
            raise
        sheets = None
    sys.stdout.write(json.dumps(sheets))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
