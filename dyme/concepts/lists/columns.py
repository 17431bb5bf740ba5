"""What a header means, and the item that every format is read into."""

import re
from dataclasses import dataclass, field

LEVELS = ("brand", "series", "character")
NAMING = (*LEVELS, "parent")
MULTIPLE = ("aliases", "context aliases", "except", "description")
"""Columns that hold several values, and so may also be repeated."""

_COLUMNS = {
    **{c.replace(" ", ""): c for c in (*NAMING, *MULTIPLE, "substitute", "kind", "match")},
    "contextalias": "context aliases",
    "exception": "except",
    "name": "character",
    "concept": "character",
    "alias": "aliases",
}
_SYNONYMS = {
    "franchise": "series",
    "artist": "character",
    "celebrity": "character",
    "aka": "aliases",
    "alsoknownas": "aliases",
    "other": "aliases",
}


def column_of(header: str, *, synonyms: bool = True) -> str | None:
    """The column that "Brand ", "CHARACTER_NAME", "Alias 2" or "Name(s)" stands for."""
    word = re.sub(r"\(.*\)|[\W\d_]", "", header[:80].lower())
    if word.startswith("alias") and "context" in header[:80].lower():
        return "context aliases"
    known = _COLUMNS | _SYNONYMS if synonyms else _COLUMNS
    stems = (word, word.removesuffix("s"), re.sub("names?$", "", word))
    return next((known[stem] for stem in stems if stem in known), None)


@dataclass(frozen=True, slots=True)
class ListItem:
    """One row of a table, or one record of a JSON list, as it was typed."""

    place: str
    path: tuple[str, ...]
    cells: dict[str, str] = field(default_factory=dict)
    """The other columns that are filled."""
