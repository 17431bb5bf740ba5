"""Writes a list again with more members and names, and checks that it reads back whole."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import BadList, ConceptList, ListLimits, read_list
from dyme.concepts.lists.columns import column_of
from dyme.concepts.lists.references import Finder
from dyme.concepts.lists.splitting import read_joined

SUFFIXES = (".csv", ".tsv", ".xlsx", ".json")
Row = dict[str, str]


class NotATable(BadList):
    """A list has a name that only JSON can give exactly."""


@dataclass(frozen=True)
class Addition:
    """Aliases for the listed concept `id`, or a new member under it with its aliases."""

    id: str
    member: str
    aliases: tuple[str, ...]
    note: str


def expanded(
    listed: ConceptList,
    additions: Iterable[Addition],
    filename: str,
    find: Finder,
    limits: ListLimits,
) -> bytes:
    """The list with the additions, in the format of `filename`. `find` looks up its pictures."""
    concepts, notes = [*listed.hierarchy.values()], defaultdict[str, Row](dict)
    cells = [*listed.unread]
    for each in additions:
        parent = listed.hierarchy[each.id]
        member = Concept((*parent.path, each.member), substitute=parent.substitute)
        concepts.append(replace(member if each.member else parent, aliases=each.aliases))
        cells.append((concepts[-1].id, "Notes", each.note))
    for id, header, text in dict.fromkeys(cells):
        header = f"Note: {header}" if column_of(header) else header  # It yielded to another column.
        notes[id][header] = "\n".join(filter(None, (notes[id].get(header), text)))
    tree, suffix = Hierarchy(concepts), PurePath(filename).suffix.lower()
    walked = (concept for root in tree.roots for concept in tree.walk(root.id))
    needed = (c for c in walked if c.id in notes or not _is_implied(c, tree))
    ordered = [c if tree.is_leaf(c.id) else replace(c, whole=False) for c in needed]
    if suffix == ".json":
        records = [c.listing() | notes[c.id] for c in ordered]
        data = json.dumps({"concepts": records}, ensure_ascii=False, indent=1).encode()
    else:
        rows = [_row(c) | notes[c.id] for c in ordered]
        data = _table(rows, suffix)
    again = read_list(data, filename, limits, find).hierarchy
    for concept in listed.hierarchy.values():
        if not _is_kept(concept, again.get(concept.id)):
            raise NotATable(filename, f'"{concept.name}" would be read differently. Write JSON.')
    return data


def _is_implied(concept: Concept, tree: Hierarchy) -> bool:
    """Whether a series or brand needs no row, as the rows of its members say all that it has."""
    is_plain = concept.id in tree.groups and concept == Concept(concept.path)
    return is_plain and all(each.kind == "character" for each in tree.walk(concept.id))


def _is_kept(old: Concept, new: Concept | None) -> bool:
    """Whether a concept has all that it had, with no difference but more aliases and members."""
    if not new or {*old.context_aliases} != {*new.context_aliases} & {*old.aliases}:
        return False
    same = replace(new, aliases=old.aliases, context_aliases=old.context_aliases, whole=old.whole)
    return {*old.aliases} <= {*new.aliases} and same == old


def _row(concept: Concept) -> Row:
    *above, name = path = [*map(_one_name, concept.path)]
    if len(above) > 2:
        above = []
    elif concept.whole and len(path) <= 2:
        above, name = path, ""
    brand, series = [*above, "", ""][:2]
    anywhere = (alias for alias in concept.aliases if alias not in concept.context_aliases)
    return {
        "Brand": brand or "-",  # An empty one would continue the row above.
        "Series": series,
        "Name": name,
        "Parent": "" if above else " > ".join(path[:-1]),
        "Aliases": "; ".join(map(_one_name, anywhere)),
        "Context aliases": "; ".join(map(_one_name, concept.context_aliases)),
        "Except": "; ".join(concept.exceptions),
        "Description": " | ".join(concept.descriptions),
        "Substitute": concept.substitute,
        "Kind": "" if concept.kind == "character" else concept.kind,
        "Match": "" if concept.match == "named" else concept.match,
        "Action": "" if concept.action == "erase" else concept.action,
        "Pictures": "; ".join(re.sub(r"^(?=[-=+@])", "./", p.name) for p in concept.pictures),
    }


def _one_name(name: str) -> str:
    """Put a name such as "Tom and Jerry" in quotation marks, so that its cell is not split."""
    return f"“{name}”" if read_joined(name).is_ambiguous and not {*name} & {*'"“”„«»'} else name


def _table(rows: list[Row], suffix: str) -> bytes:
    filled = {header for row in rows for header, text in row.items() if text.strip("-")}
    headers = [h for h in dict.fromkeys(h for row in rows for h in row) if h in {*filled, "Name"}]
    grid = [headers, *([row.get(header, "") for header in headers] for row in rows)]
    cells = [[*map(_as_text, line)] for line in grid]
    if suffix == ".xlsx":
        from openpyxl import Workbook

        book, file = Workbook(write_only=True), io.BytesIO()
        sheet = book.create_sheet("List")
        for line in cells:
            sheet.append(line)
        book.save(file)
        return file.getvalue()
    text = io.StringIO()
    csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",").writerows(cells)
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the BOM to read UTF-8.


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell. The reader drops U+2060, but not an apostrophe."""
    cell = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", cell)
    return f"\u2060{cell}" if cell != "-" and cell.lstrip().startswith(tuple("=+-@")) else cell
