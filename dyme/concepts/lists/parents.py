"""Follows a list's Parent column to give each row its full path."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dyme.concepts.concept import slug
from dyme.concepts.lists.columns import ListItem
from dyme.concepts.lists.limits import BadList, ListLimits, too_deep
from dyme.concepts.lists.names import clean_name


def follow_parents(items: Sequence[ListItem], limits: ListLimits) -> Sequence[ListItem]:
    """Return the rows with each path extended upwards through the Parent cells."""
    if not any("parent" in item.cells for item in items):
        return items
    parents = _ParentIndex(items)
    return [replace(item, path=parents.path(item, limits)) for item in items]


def _parent(item: ListItem) -> tuple[str, ...]:
    """Split a row's Parent cell, which holds one name or a path such as "Disney > Frozen"."""
    return tuple(filter(None, map(clean_name, item.cells.get("parent", "").split(">"))))


class _ParentIndex:
    """Finds the row that a Parent cell names."""

    def __init__(self, items: Sequence[ListItem]) -> None:
        # For each name, one row for each place that it is listed in.
        self._places: dict[str, dict[tuple[str, ...], ListItem]] = defaultdict(dict)
        for item in items:
            name, above = slug(item.path[-1]), (*item.path[:-1], *_parent(item))
            if not above or slug(above[-1]) != name:
                self._places[name].setdefault(tuple(map(slug, above)), item)
        for places in self._places.values():
            if len(places) > 1:  # a row without a parent only adds details to the others
                places.pop((), None)

    def path(self, item: ListItem, limits: ListLimits) -> tuple[str, ...]:
        trail = {item.place: item}
        top = item
        while above := self._above(top):
            if above.place in trail:
                loop = " > ".join(e.path[-1] for e in [above, *reversed(trail.values())][:12])
                raise BadList(
                    top.place,
                    f'"{top.path[-1]}" is its own ancestor: the parents form a cycle ({loop}). '
                    "Clear or correct one of those parent cells.",
                )
            top = trail[above.place] = above
        names = [row.path[-1] for row in reversed(trail.values())]
        levels, parent = top.path[:-1], _parent(top)
        if levels[-1:] == parent:
            parent = ()
        if len(path := (*levels, *parent, *names)) > limits.max_depth:
            raise too_deep(item.place, limits)
        return path

    def _above(self, item: ListItem) -> ListItem | None:
        """The row that lists this row's parent, if the parent is one name and has a row."""
        parent = _parent(item)
        if len(parent) != 1:
            return None
        rows = list(self._places.get(slug(parent[0]), {}).values())
        if len(rows) > 1:
            first, second = (row.place.rpartition(", ")[2] for row in rows[:2])
            raise BadList(
                item.place,
                f'the parent "{parent[0]}" is listed in two places ({first} and {second}). '
                f'Write the whole path of the one you mean, as in "Brand > {parent[0]}".',
            )
        if not rows and parent[0].casefold() == item.path[-1].casefold():
            raise BadList(
                item.place,
                f'"{parent[0]}" is listed as its own parent. '
                "Clear the parent cell or name its series.",
            )
        return rows[0] if rows else None
