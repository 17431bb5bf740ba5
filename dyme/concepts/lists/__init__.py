"""Reads lists of protected concepts from CSV, TSV, XLSX, JSON or plain text files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from dyme.concepts.bulk import gc_paused
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists.advice import advice_on, no_members
from dyme.concepts.lists.columns import ListItem
from dyme.concepts.lists.delimited import text_rows
from dyme.concepts.lists.json_items import json_items
from dyme.concepts.lists.limits import BadList, ListLimits, ListTooLarge, too_many_rows
from dyme.concepts.lists.references import Finder, PictureCells, ReferencePicture, beside
from dyme.concepts.lists.table import table_items
from dyme.concepts.lists.tree import build_tree
from dyme.concepts.lists.workbook import SIGNATURES, workbook_items
from dyme.errors import quoted

__all__ = ["BadList", "ConceptList", "ListLimits", "ListTooLarge", "read_list", "read_list_file"]

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]
_NOT_A_LIST = re.compile(r"%PDF|\{\\rtf|\s*<(?:!doctype|html|\?xml)", re.IGNORECASE)
_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*["{\[])')
_EXCEL_ROWS = 2**20
_MAX_WARNINGS = 100
_LIMITS = ListLimits()


@dataclass(frozen=True)
class ConceptList:
    """The concepts read from one list file, with a warning for each guess that reading it took."""

    hierarchy: Hierarchy
    warnings: tuple[str, ...] = ()
    pictures: tuple[ReferencePicture, ...] = ()
    """The reference pictures that the list's rows name."""
    wholes: frozenset[str] = frozenset()
    """The ids of the series and brands that a row lists with no character."""
    unread: tuple[tuple[str, str, str], ...] = ()
    """The concept id, header and text of each cell that was ignored."""

    def png(self, digest: str) -> bytes:
        return next(picture.png for picture in self.pictures if picture.digest == digest)


def read_list_file(path: Path, limits: ListLimits = _LIMITS) -> ConceptList:
    return read_list(read_file(path, limits), path.name, limits, beside(path, limits.picture))


def read_file(path: Path, limits: ListLimits) -> bytes:
    """Read a file up to one byte past the size limit, so that its reader can refuse it."""
    try:
        with path.open("rb") as file:
            return file.read(limits.max_bytes + 1)
    except OSError as error:
        raise BadList(str(path), f"{error.strerror}. Check the path.") from None


@gc_paused()
def read_list(
    data: bytes, filename: str, limits: ListLimits = _LIMITS, find: Finder = lambda name: None
) -> ConceptList:
    """Read a list file of any format, or raise `BadList` with the row, cause and way out."""
    if len(data) > limits.max_bytes:
        raise ListTooLarge(
            filename,
            f"the file is over {limits.max_bytes / 2**20:.3g} MB. Split it into several lists.",
        )
    warnings: list[str] = []
    if data.startswith(SIGNATURES):
        found, encoding = workbook_items(data, filename, limits, warnings), "utf_8"
    else:
        text, encoding = decode(data, filename)
        found = _text_items(text, filename, limits, warnings)
    items = list(islice(found, limits.max_rows + 1))
    if len(items) > limits.max_rows:
        raise too_many_rows(filename, limits)
    pictures, guesses = PictureCells(find, limits), list[str]()
    hierarchy, places, rows = build_tree(items, limits, pictures, guesses)
    if not hierarchy:
        raise BadList(filename, "the list has no names. Add one name a row, under the header.")
    wholes = dict.fromkeys(id for id, item in rows if item.is_group)
    of_the_file = (
        [] if encoding.startswith("utf") else [_not_unicode(filename, encoding, hierarchy)]
    )
    hierarchy, uncaught = mark_wholes(hierarchy, wholes, filename)
    wide, narrow = advice_on(hierarchy, places)
    shown = _capped(filename, [*of_the_file, *uncaught, *wide], warnings + narrow + guesses)
    unread = tuple((id, *cell) for id, item in rows for cell in item.unread)
    named = tuple(pictures.named.values())
    return ConceptList(hierarchy, shown, named, frozenset(wholes), unread)


def mark_wholes(
    hierarchy: Hierarchy, titles: Iterable[str], place: str
) -> tuple[Hierarchy, list[str]]:
    """Mark the series and brands among these ids that have no members, and warn of them."""
    empty = [replace(hierarchy[id], whole=True) for id in titles if hierarchy.is_leaf(id)]
    if not empty:
        return hierarchy, []
    warning = f"{place}: {no_members([each.name for each in empty])}"
    return Hierarchy([*hierarchy.values(), *empty]), [warning]


def decode(data: bytes, filename: str) -> tuple[str, str]:
    """Decode a text file, and return the text with the name of the encoding that was detected."""
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    decoded = min(readings, key=_unlikeliness, default=None)
    text = str(decoded).lstrip("\ufeff")
    if decoded is None or "\0" in text or _NOT_A_LIST.match(text):
        raise BadList(
            filename,
            "this is not a list file. Copy what it lists into a spreadsheet, and save that as XLSX "
            "or as CSV UTF-8.",
        )
    return text, decoded.encoding


def _text_items(
    text: str, filename: str, limits: ListLimits, warnings: list[str]
) -> Iterator[ListItem]:
    is_json = filename.lower().endswith(".json") or _JSON.match(text)
    # Counted before anything is parsed. Excel may save a whole sheet's worth of empty rows.
    if max(map(text.count, "{[" if is_json else "\r\n")) > _EXCEL_ROWS + limits.max_rows:
        raise too_many_rows(filename, limits)
    if is_json:
        return json_items(text, filename, limits, warnings)
    return table_items(text_rows(text, filename), filename, warnings)


def _unlikeliness(reading: CharsetMatch) -> tuple[bool, float, int]:
    """Sort key that prefers UTF-8. On names, charset-normalizer's own ranking prefers Japanese."""
    rank = min(map(_ENCODINGS.index, reading.could_be_from_charset))
    return rank > 0, round(reading.chaos, 1), rank


def _not_unicode(filename: str, encoding: str, hierarchy: Hierarchy) -> str:
    names = [name for concept in hierarchy.values() for name in (concept.name, *concept.aliases)]
    example = next((name for name in names if not name.isascii()), names[0])
    return (
        f"{filename}: the file is not Unicode, and was read as {encoding}, in which one name is "
        f"{quoted([example])}. If that looks wrong, save it as XLSX or as CSV UTF-8."
    )


def _capped(filename: str, widest: list[str], others: list[str]) -> tuple[str, ...]:
    """Join two ranked runs of warnings within the limit. Each may have at least half of it."""
    others = list(dict.fromkeys(others))
    room = max(_MAX_WARNINGS // 2, _MAX_WARNINGS - len(others))
    shown = [*widest[:room], *others][:_MAX_WARNINGS]
    more = len(widest) + len(others) - len(shown)
    return (*shown, f"{filename}: and {more:,} more warnings.") if more else tuple(shown)
