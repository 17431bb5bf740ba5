"""What a header means, and the entry that every format is read into."""

import re
from dataclasses import dataclass, field

LEVELS = ("brand", "series", "character")
NAMING = (*LEVELS, "parent")
LISTS = ("aliases", "description")
"""Columns that hold several values, and so may also be repeated."""

_COLUMNS = {
    **{column: column for column in (*NAMING, *LISTS, "substitute", "kind", "match")},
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
    known = _COLUMNS | _SYNONYMS if synonyms else _COLUMNS
    stems = (word, word.removesuffix("s"), re.sub("names?$", "", word))
    return next((known[stem] for stem in stems if stem in known), None)


@dataclass(frozen=True, slots=True)
class Entry:
    """One row, as it was typed."""

    place: str
    path: tuple[str, ...]
    cells: dict[str, str] = field(default_factory=dict)
    """The other columns that are filled."""
