"""A subprocess that reads a workbook on stdin, and writes its sheets as JSON (or null) on stdout.

Its arguments are the bytes of memory that it may use, the rows that a list may have, and the text
to give for a formula with no stored value. It fails if the workbook is too large.
"""

import io
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from itertools import islice
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

_HAS_FORMULAS = re.compile(rb"""<(?:\w+:)?f[ >/]| t=["']e["']""")
Faults = dict[tuple[int, int], str]
"""The error text for each cell whose formula failed or has no value, by row and column."""


def _faults(data: bytes, no_value: str) -> dict[str, Faults]:
    """Find each XLSX sheet's failed formulas, by sheet name. Calamine reads such cells as empty."""
    archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    if archive is None or "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    faults = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = next(targets[id] for key, id in sheet.items() if key.endswith("}id"))
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
        if _HAS_FORMULAS.search(xml):
            faults[sheet.attrib["name"]] = dict(_faulty_cells(xml, no_value))
    return faults


def _faulty_cells(xml: bytes, no_value: str) -> Iterator[tuple[tuple[int, int], str]]:
    number = 0
    for _, row in ElementTree.iterparse(io.BytesIO(xml)):
        if not row.tag.endswith("}row"):
            continue
        number, column = int(row.get("r", number + 1)), 0
        for cell in row:
            letters = cell.get("r", "").rstrip("0123456789")[::-1]
            column = sum((ord(c) - 64) * 26**i for i, c in enumerate(letters)) or column + 1
            value, kind = cell.findtext("{*}v"), cell.get("t", "n")
            if kind == "e":
                yield (number - 1, column - 1), value or no_value
            # Programs that cannot calculate store nothing, or 0. An empty string is a value.
            elif cell.find("{*}f") is not None and (
                value is None or (kind == "n" and value in ("", "0"))
            ):
                yield (number - 1, column - 1), no_value
        row.clear()


def _text(value: object) -> str:
    """Format a cell's value. Workbooks store every number as a float, so 101.0 becomes "101"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _rows(sheet: CalamineSheet, faults: Faults) -> Iterator[tuple[int, list[str]]]:
    grid = sheet.to_python(skip_empty_area=False)
    for (down, across), text in faults.items():
        grid += ([] for _ in range(down + 1 - len(grid)))
        grid[down] += [""] * (across + 1 - len(grid[down]))
        grid[down][across] = text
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


def _sheets(data: bytes, max_rows: int, no_value: str) -> Iterator[dict[str, object]]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    faults = _faults(data, no_value)
    for sheet in workbook.sheets_metadata:
        rows = _rows(workbook.get_sheet_by_name(sheet.name), faults.get(sheet.name, {}))
        # Twice the limit is enough to be refused, whatever titles and headers are among them.
        rows = islice(rows, 2 * max_rows + 100)
        hidden = sheet.visible != SheetVisibleEnum.Visible
        yield {"name": sheet.name, "hidden": hidden, "rows": list(rows)}


def main(memory: int, max_rows: int, no_value: str) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        sheets = list(_sheets(sys.stdin.buffer.read(), max_rows, no_value))
    except (CalamineError, ElementTree.ParseError, KeyError) as error:
        if "limit exceeded" in str(error):
            raise
        sheets = None
    sys.stdout.write(json.dumps(sheets))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
