"""List files as a legal team saves them: CSV, TSV, XLSX, JSON or plain text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lexicon import is_ordinary
from dyme.concepts.lists.columns import ListItem
from dyme.concepts.lists.delimited import text_rows
from dyme.concepts.lists.items import concepts_of
from dyme.concepts.lists.json_items import json_items
from dyme.concepts.lists.limits import BadList, ListLimits, ListTooLarge, too_many_rows
from dyme.concepts.lists.table import table_items
from dyme.concepts.lists.workbook import SIGNATURES, workbook_items

__all__ = ["BadList", "ConceptList", "ListLimits", "ListTooLarge", "read_list", "read_list_file"]

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]
_NOT_A_LIST = re.compile(r"%PDF|\{\\rtf|\s*<(?:!doctype|html|\?xml)", re.IGNORECASE)
_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*["{\[])')
_EXCEL_ROWS = 2**20
_MAX_WARNINGS = 100
_NAMES_A_ROW = 5
_LIMITS = ListLimits()


@dataclass(frozen=True)
class ConceptList:
    hierarchy: Hierarchy
    warnings: tuple[str, ...] = ()


def read_list_file(path: Path, limits: ListLimits = _LIMITS) -> ConceptList:
    try:
        with path.open("rb") as file:
            data = file.read(limits.max_bytes + 1)
    except OSError as error:
        raise BadList(str(path), f"{error.strerror}. Check the path.") from None
    return read_list(data, path.name, limits)


def read_list(data: bytes, filename: str, limits: ListLimits = _LIMITS) -> ConceptList:
    """Raises `BadList`, naming the row, the cause and the way out, rather than guess."""
    if len(data) > limits.max_bytes:
        raise ListTooLarge(
            filename,
            f"the file is over {limits.max_bytes / 2**20:.3g} MB. Split it into several lists.",
        )
    warnings: list[str] = []
    items = list(islice(_items(data, filename, limits, warnings), limits.max_rows + 1))
    if len(items) > limits.max_rows:
        raise too_many_rows(filename, limits)
    places: dict[str, str] = {}
    concepts, names = [], 0
    for place, concept in concepts_of(items, limits, warnings):
        concepts.append(concept)
        places.setdefault(concept.id, place)
        names += 1 + len(concept.aliases) + len(concept.descriptions) + len(concept.exceptions)
        if names > (most := _NAMES_A_ROW * max(limits.max_rows, 1000)):
            raise ListTooLarge(
                place, f"more than {most:,} names, aliases and descriptions. Split the list."
            )
    if not concepts:
        raise BadList(filename, "the list has no names. Add one name a row, under the header.")
    hierarchy = Hierarchy(concepts)
    warnings.extend(_doubts(hierarchy, places, filename))
    unique = list(dict.fromkeys(warnings))
    if (more := len(unique) - _MAX_WARNINGS) > 0:
        unique[_MAX_WARNINGS:] = [f"{filename}: and {more:,} more warnings."]
    return ConceptList(hierarchy, tuple(unique))


def _items(
    data: bytes, filename: str, limits: ListLimits, warnings: list[str]
) -> Iterator[ListItem]:
    if data.startswith(SIGNATURES):
        return workbook_items(data, filename, limits, warnings)
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    decoded = min(readings, key=_unlikeliness, default=None)
    text = str(decoded).lstrip("\ufeff")
    if decoded is None or "\0" in text or _NOT_A_LIST.match(text):
        raise BadList(filename, "this is not a list file. Save the list as XLSX or as CSV UTF-8.")
    if not decoded.encoding.startswith("utf"):
        warnings.append(
            f"{filename}: the file is not Unicode, and was read as {decoded.encoding}. "
            "If accents or other scripts look wrong, save it as XLSX or as CSV UTF-8."
        )
    is_json = filename.lower().endswith(".json") or _JSON.match(text)
    # Counted before anything is parsed. Excel may save a whole sheet's worth of empty rows.
    if max(map(text.count, "{[" if is_json else "\r\n")) > _EXCEL_ROWS + limits.max_rows:
        raise too_many_rows(filename, limits)
    if is_json:
        return json_items(text, filename, limits, warnings)
    return table_items(text_rows(text, filename), filename, warnings)


def _unlikeliness(reading: CharsetMatch) -> tuple[bool, float, int]:
    """Names are not prose, so the library's own ranking, by language, takes UTF-8 for Japanese."""
    rank = min(map(_ENCODINGS.index, reading.could_be_from_charset))
    return rank > 0, round(reading.chaos, 1), rank


def _doubts(hierarchy: Hierarchy, places: dict[str, str], filename: str) -> Iterator[str]:
    """Names that will match far more, or far less, than was meant."""
    for id, concept in hierarchy.items():
        common = [
            name
            for name in (concept.name, *concept.aliases)
            if concept.match == "named" and is_ordinary(name.lower().removeprefix("the "))
        ]
        alone = concept.match == "context" and not concept.parent and hierarchy.is_leaf(id)
        if not common and not alone:
            continue
        place = next((places[c.id] for c in hierarchy.under(id) if c.id in places), filename)
        for name in common:
            yield (
                f'{place}: "{name}" is a common word, so prompts that use it in its everyday '
                'sense will match too. If that is too wide, set its match to "context".'
            )
        if alone:
            yield (
                f'{place}: "{concept.name}" counts only beside a relative\'s name, and has no '
                "relatives. Give it a brand or series, or clear its match."
            )
