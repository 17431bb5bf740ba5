"""Reads an index of pictures: a table with each picture's `file`, and what it `shows`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unicodedata import normalize

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import BadList
from dyme.concepts.lists.named_columns import read_columns
from dyme.concepts.lists.names import clean_name, read_brackets
from dyme.concepts.lists.splitting import read_joined, separated


@dataclass(frozen=True)
class Label:
    """A listed concept that a picture shows."""

    id: str
    name: str
    accepted: frozenset[str]
    """The ids that count as finding it: its own, its namesakes', and those above and under them."""


@dataclass(frozen=True)
class LabelledPicture:
    """A picture of the index. One with no labels is innocent of the list."""

    file: str
    """The path as the index gives it, with forward slashes."""
    path: Path
    labels: tuple[Label, ...] = ()
    unlisted: tuple[str, ...] = ()
    """What it shows that the list lacks."""


def read_index(index: Path, listed: Hierarchy) -> list[LabelledPicture]:
    """Each picture once, with the labels of all its rows. Raises BadList if a file is missing."""
    named = cache(lambda cell: [*_names(cell, listed)])
    label = cache(lambda name: _label(name, listed))
    pictures: dict[Path, LabelledPicture] = {}
    for place, (file, shows) in read_columns(index, ("file", "shows")):
        if not file:
            raise BadList(place, "the row has no file. Fill one in, or delete the row.")
        file = file.replace("\\", "/")
        # macOS stores an accent apart from its letter, where a keyboard types them as one.
        paths = [
            index.parent / each for each in (file, normalize("NFC", file), normalize("NFD", file))
        ]
        if not (path := next(filter(_is_file, paths), None)):
            raise BadList(place, f"there is no file {paths[0]}. Paths start at the index's folder.")
        earlier = pictures.get(key := path.resolve(), LabelledPicture(file, path))
        labels: Sequence[Label] = [*filter(None, map(label, named(shows)))]
        unlisted = [name for name in named(shows) if not label(name)]
        pictures[key] = replace(
            earlier,
            labels=tuple(dict.fromkeys([*earlier.labels, *labels])),
            unlisted=tuple(dict.fromkeys([*earlier.unlisted, *unlisted])),
        )
    if not pictures:
        raise BadList(index.name, "there are no pictures. Add one a row, under the header.")
    return [*pictures.values()]


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The cell is too long for a file's name.
        return False


def _names(cell: str, listed: Hierarchy) -> Iterator[str]:
    """The names in a cell. What the list lacks as it stands is split as a list's own cell is."""
    for part in [whole] if listed.find(whole := clean_name(cell)) else separated(cell):
        inner = [read_brackets(name).name for name in read_joined(part).names]
        yield from [part] if listed.find(part) else [*filter(listed.find, inner)] or [part]


def _label(name: str, listed: Hierarchy) -> Label | None:
    if not (found := listed.find(name)):
        return None
    related = (each for c in found for each in (*listed.ancestors(c.id), *listed.under(c.id)))
    return Label(found[0].id, found[0].name, frozenset(concept.id for concept in related))
