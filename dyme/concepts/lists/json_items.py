"""Parses JSON lists: an array of names, records whose keys are columns, or a tree of either."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from dyme.concepts.lists.columns import LEVELS, MULTIPLE, ListItem, column_of, kind_under
from dyme.concepts.lists.limits import BadList, ListLimits, too_deep
from dyme.concepts.lists.markup import without_markup

_CONTAINERS = ("children", "members", "groups", "items", "rows", "data", "list")


class _Object(list[tuple[str, Any]]):
    """A JSON object as its pairs, so that a repeated key loses nothing."""


def json_items(
    text: str, filename: str, limits: ListLimits, warnings: list[str]
) -> Iterator[ListItem]:
    try:
        document = json.loads(text, object_pairs_hook=_Object, parse_int=str, parse_float=str)
        yield from map(_as_shown, _JsonReader(filename, limits, warnings).items(document, (), ""))
    except json.JSONDecodeError as error:
        raise BadList(
            f"{filename}, line {error.lineno}",
            f"this is not valid JSON ({error.msg}, at column {error.colno}). Correct it there.",
        ) from None
    except RecursionError:
        raise too_deep(filename, limits) from None


def _as_shown(item: ListItem) -> ListItem:
    if item.is_record:
        return item
    cells = {column: without_markup(text) for column, text in item.cells.items()}
    return replace(item, path=tuple(map(without_markup, item.path)), cells=cells)


@dataclass(frozen=True)
class _JsonReader:
    """Walks a JSON document and yields its rows. `where` is a value's location, for messages."""

    filename: str
    limits: ListLimits
    warnings: list[str]

    def items(self, value: Any, path: tuple[str, ...], where: str) -> Iterator[ListItem]:
        place = f"{self.filename}, {where.strip() or 'top level'}"
        if len(path) > self.limits.max_depth:
            raise too_deep(place, self.limits)
        if isinstance(value, _Object):
            if any(column_of(key) or key.lower() in ("path", *_CONTAINERS) for key, _ in value):
                yield from self._record(value, path, where, place)
            else:
                yield from self._tree(value, path, where, place)
        elif isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield from self.items(item, path, f"{where} item {number}")
        elif isinstance(value, str):
            if value.strip():
                yield ListItem(place, (*path, value))
        elif value is not None:
            raise BadList(place, f"{json.dumps(value)} is not a name. Put it in quotation marks.")

    def _tree(
        self, pairs: _Object, path: tuple[str, ...], where: str, place: str
    ) -> Iterator[ListItem]:
        """Read an object whose keys are names, such as {"The Lion King": ["Simba", "Timon"]}."""
        for name, below in pairs:
            if below and not isinstance(below, list):
                raise BadList(
                    place,
                    f'"{name[:60]}" is not a known key, and nothing here has a "name". Use the '
                    'keys "name", or "brand", "series" and "character".',
                )
            if not below:
                yield ListItem(place, (*path, name))
            yield from self.items(below or None, (*path, name), f'{where} "{name[:60]}"')

    def _record(
        self, pairs: _Object, path: tuple[str, ...], where: str, place: str
    ) -> Iterator[ListItem]:
        cells: dict[str, str] = {}
        nested, unread, is_whole = [], [], False
        for key, value in pairs:
            column = column_of(key)
            if key.lower() == "path":
                path += tuple(self._texts(value, key, place))
            elif key == "whole":
                is_whole = value is True
            elif isinstance(value, list) and (column in LEVELS or key.lower() in _CONTAINERS):
                nested.append((key, value))
            elif column is None and isinstance(value, list) and not where:
                raise BadList(place, f'"{key[:60]}" is not a known key. Rename it to "concepts".')
            elif column is None:
                self.warnings.append(f'{self.filename}: the key "{key[:60]}" is ignored.')
                unread.append((key, value if isinstance(value, str) else json.dumps(value)))
            elif text := "|".join(self._texts(value, key, place)):
                if column in cells and column not in MULTIPLE:
                    raise BadList(place, f'two keys both give the "{column}". Remove one.')
                cells[column] = f"{cells[column]}|{text}" if column in cells else text
        is_record = any(key.lower() == "path" for key, _ in pairs)
        is_group = is_whole or ("character" not in cells and any(each in cells for each in LEVELS))
        path += tuple(cells.pop(level) for level in LEVELS if level in cells)
        if path and (cells or not any(value for _, value in nested)):
            kind = kind_under(next((k for k, _ in pairs if column_of(k) == "character"), ""))
            yield ListItem(place, path, cells, is_group, is_record, tuple(unread), kind)
        elif cells and not nested:
            raise BadList(place, 'the record has no name. Give it a "name", or remove it.')
        for key, value in nested:
            below, kind = self.items(value, path, f'{where} "{key}"'), kind_under(key)
            yield from (
                replace(i, kind=kind) if i.kind == "character" != kind else i for i in below
            )

    def _texts(self, value: Any, key: str, place: str) -> list[str]:
        values = value if type(value) is list else [value]
        if not all(item is None or isinstance(item, str) for item in values):
            raise BadList(place, f'"{key}" must be text, or a list of texts.')
        return [item.strip() for item in values if item and item.strip()]
