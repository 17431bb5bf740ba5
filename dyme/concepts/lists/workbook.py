"""Reads XLSX, XLS and ODS workbooks as list items."""

import io
import json
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from dyme.concepts.lists.columns import NO_VALUE, ListItem
from dyme.concepts.lists.header import HEADER_ROWS, TableRow, find_header
from dyme.concepts.lists.limits import BadList, ListLimits, ListTooLarge
from dyme.concepts.lists.table import table_items
from dyme.errors import quoted

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""The magic bytes of zipped workbooks (XLSX and ODS), and of XLS files."""

_MAX_UNZIP_RATIO = 8
"""A workbook may unzip to this many times the limit on a list file's bytes."""
_UNREADABLE = (
    "this is not a workbook that can be opened: it is damaged, has a password, or is another "
    "kind of document. Copy the list into a new spreadsheet, and save that with no password."
)


def workbook_items(
    data: bytes, filename: str, limits: ListLimits, warnings: list[str]
) -> Iterator[ListItem]:
    """Yield the items of each visible sheet that has a header, or of all if none has one."""
    sheets = {}
    for sheet in unpack_sheets(data, filename, limits):
        if sheet["rows"] and sheet["hidden"]:
            warnings.append(f'{filename}: the hidden sheet "{sheet["name"]}" is ignored.')
        elif sheet["rows"]:
            sheets[sheet["name"]] = [TableRow(*row) for row in sheet["rows"]]
    headers = {name: find_header(rows[:HEADER_ROWS]) for name, rows in sheets.items()}
    headed = {name: header.row.filled for name, header in headers.items() if header}
    if len(set(headed.values())) > 1:
        warnings.append(
            f"{filename}: names are read from the sheets {quoted([*headed])}, whose columns "
            "differ. Delete or hide any sheet that is not part of the list."
        )
    for name, rows in sheets.items():
        if headed and name not in headed:
            warnings.append(f'{filename}: the sheet "{name}" has no header, and is ignored.')
        else:
            source = f'{filename}, sheet "{name}"' if len(sheets) > 1 else filename
            for item in table_items(rows, source, warnings):
                if item.is_group and data.startswith(SIGNATURES[1]):
                    warnings.append(
                        f"{item.place}: the row lists {quoted(item.path[-1:])} itself. In an XLS "
                        "file a formula's error reads as an empty cell, so check that it has none."
                    )
                yield item


def unpack_sheets(data: bytes, filename: str, limits: ListLimits) -> list[dict]:
    """Read the sheets in a subprocess with capped memory, since a tiny file can hold 10⁹ cells."""
    too_large = ListTooLarge(
        filename,
        f"the workbook unpacks to more than a list of {limits.max_rows:,} rows can need. Copy "
        "just the list into a new workbook, or split it into several.",
    )
    room = max(_MAX_UNZIP_RATIO * limits.max_bytes, 2**20)
    if data.startswith(SIGNATURES[0]):
        try:
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise BadList(filename, _UNREADABLE) from None
        if sum(member.file_size for member in members) > room:
            raise too_large
    script = Path(__file__).with_name("unpack.py")
    arguments = [str(2**27 + 2 * room), str(limits.max_rows), NO_VALUE]
    command = [sys.executable, "-P", str(script), *arguments]
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=120, check=False)
    except subprocess.TimeoutExpired:
        raise too_large from None
    if child.returncode:
        raise too_large
    sheets = json.loads(child.stdout)
    if sheets is None:
        raise BadList(filename, _UNREADABLE)
    return sheets
