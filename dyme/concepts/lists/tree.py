"""Builds a hierarchy from a list's rows, with the series and aliases that their names imply."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from string import capwords

from dyme.concepts.concept import Concept, Kind, Match, slug
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lexicon import is_ordinary
from dyme.concepts.lists.columns import ListItem
from dyme.concepts.lists.items import cleaned, details_of
from dyme.concepts.lists.jobs import is_job
from dyme.concepts.lists.limits import ListLimits, ListTooLarge, too_deep
from dyme.concepts.lists.names import (
    BracketedName,
    checked_name,
    is_category,
    is_common,
    is_lower_case,
    is_simple,
    read_brackets,
    unquote,
)
from dyme.concepts.lists.parents import follow_parents
from dyme.concepts.lists.references import PictureCells
from dyme.concepts.lists.short_forms import other_names, short_forms
from dyme.concepts.lists.splitting import JoinedNames, explain_split, read_joined
from dyme.errors import quoted

_MAX_TEXTS_PER_ROW = 5
"""The names, aliases and descriptions that a list may hold, on average, for each allowed row."""
_PEOPLE = ("person", "style")
NamePath = tuple[str, ...]


def build_tree(
    typed: Iterable[ListItem], limits: ListLimits, pictures: PictureCells, warnings: list[str]
) -> tuple[Hierarchy, dict[str, str], list[tuple[str, ListItem]]]:
    """Build a list's hierarchy. Also return each concept's place by id, and each row's concept."""
    items = follow_parents(cleaned(typed, warnings), limits)
    builder, rows = _TreeBuilder(items, limits, warnings), []
    for item in items:
        details = details_of(item, warnings)
        if cell := item.cells.get("pictures"):
            details = replace(details, pictures=pictures.read(cell, item.place))
        builder.read(item, details)
        rows.append((builder.last_id, item))
    return builder.hierarchy(), builder.places, rows


class _TreeBuilder:
    """Collects the concepts that items name, and warns of each guess that it makes."""

    def __init__(self, items: Sequence[ListItem], limits: ListLimits, warnings: list[str]) -> None:
        self.places: dict[str, str] = {}
        self.last_id = ""
        self._limits, self._warnings = limits, warnings
        self._series = _shared_brackets(items)
        self._parents = {tuple(map(slug, above)) for above in {i.path[:-1] for i in items}}
        self._concepts: list[Concept] = []
        self._texts = 0
        self._groups: dict[tuple[NamePath, str], NamePath] = {}
        self._guessed: dict[NamePath, dict[str, bool]] = defaultdict(dict)
        """The inferred aliases by concept path, each with whether it needs a related name."""

    def read(self, item: ListItem, details: Concept) -> None:
        path = NamePath()
        is_group = item.is_group or tuple(map(slug, item.path)) in self._parents
        for cell in item.path if is_group else item.path[:-1]:
            if (path, cell) not in self._groups:
                self._groups[path, cell] = self._group(path, cell, details.kind, item.place)
            path = self._groups[path, cell]
        if is_group:
            self._add(details.at(path), item.place)
            return
        if is_simple(item.path[-1]):
            self._add(details.at((*path, item.path[-1])), item.place)
            return
        if len(lines := item.path[-1].split("\n")) > 1:
            self._warnings.append(f"{item.place}: {explain_split(lines)}")
        for line in lines:
            self._units(path, line, details, item)

    def hierarchy(self) -> Hierarchy:
        """Build the hierarchy. Inferred aliases are added last, so they override nothing listed."""
        listed, additions = Hierarchy(self._concepts), []
        for path, guessed in self._guessed.items():
            concept = listed[Concept(path).id]
            known = {name.lower() for name in (concept.name, *concept.aliases)}
            new = tuple(alias for alias in guessed if alias.lower() not in known)
            in_context = tuple(alias for alias in new if guessed[alias])
            additions.append(replace(concept, aliases=new, context_aliases=in_context))
        return Hierarchy([*listed.values(), *additions]) if additions else listed

    def _add(self, concept: Concept, place: str) -> None:
        self._texts += 1 + len(concept.aliases + concept.descriptions + concept.exceptions)
        if self._texts > (most := _MAX_TEXTS_PER_ROW * max(self._limits.max_rows, 1000)):
            raise ListTooLarge(
                place, f"more than {most:,} names, aliases and descriptions. Split the list."
            )
        if len(concept.path) > self._limits.max_depth:
            raise too_deep(place, self._limits)
        self._concepts.append(concept)
        self.last_id = concept.id
        self.places.setdefault(concept.id, place)

    def _group(self, above: NamePath, cell: str, kind: Kind, place: str) -> NamePath:
        """Return the path for a brand's or series' cell. Several names in it become aliases."""
        names = cell.split("\n")
        path = self._locate(above, unquote(" / ".join(names)), kind, place)
        if len(names) == 1 and unquote(cell) == cell and any(c in path[-1] for c in ",/"):
            names = list(read_joined(path[-1], in_group=True).names)
        if len(names) > 1:
            self._guess(path, ((name, is_common(name)) for name in names), place)
        return path

    def _units(self, above: NamePath, line: str, details: Concept, item: ListItem) -> None:
        """Adds a concept for each name on a line, each with all of the row's details."""
        is_person = details.kind in _PEOPLE
        place, read, joined = item.place, read_brackets(line, is_person), JoinedNames((line,))
        source = ""
        if not (item.is_record or read.members):
            source = "" if read.alias or read.note else read.series and f" (from {read.series})"
            joined = read_joined(
                read.name if source else line,
                in_group=bool(above or source),
                is_person=is_person,
            )
        if joined.is_ambiguous:
            self._warnings.append(f"{place}: {explain_split(joined.names)}")
        for name in joined.names:
            concept = details.at(self._locate(above, name + source, details.kind, place))
            if above and joined.vague and name == joined.names[0]:
                self._guess(concept.path, ((part, True) for part in joined.vague), place)
            if self._is_tag(name) and is_common(concept.name) and "match" not in item.cells:
                self._guessed[concept.path][name] = False
                self._warnings.append(
                    _needs_context(concept.name, place, 'set its Match to "named"')
                )
                concept = replace(concept, match="context")
            self._add(concept, place)

    def _is_tag(self, text: str) -> bool:
        """Whether a name is written as image boards tag it: "Red (pokemon)"."""
        note = read_brackets(text).note
        return is_lower_case(note) and slug(note) in self._series and not is_category(note)

    def _locate(self, above: NamePath, text: str, kind: Kind, place: str) -> NamePath:
        """Return the path for one name, and add any series, members and aliases that it implies."""
        read = read_brackets(checked_name(text, place), kind in _PEOPLE)
        levels = set(map(slug, above))
        inside = read.alias or read.note
        if inside and not read.series and (slug(inside) in self._series or slug(inside) in levels):
            read = BracketedName(read.name, capwords(inside) if is_lower_case(inside) else inside)
        if read.series and slug(read.series) not in levels:
            above += (read.series,)
            is_shared = inside and not (read.alias or read.note)  # Mercury (planet), Mars (planet)
            if is_shared and (is_category(inside) or is_job(inside, kind in _PEOPLE)):
                self._add(Concept(above, kind=kind, match="context"), place)
                self._warnings.append(_needs_context(read.series, place, "give it its own row"))
        path = (*above, read.name)
        for member in read.members:
            # Nobody chose to block every "George" by writing "The Jetsons (George, Jane)".
            vague = is_ordinary(member.lower())
            match: Match = "context" if vague else "named"
            self._add(Concept((*path, member), kind=kind, match=match), place)
            if vague:
                self._warnings.append(_needs_context(member, place, "give it its own row"))
        for alias in other_names(read.alias):
            self._guessed[path][alias] = False
            self._warnings.append(
                f'{place}: "{alias}" is read as another name for "{read.name}". '
                f'If it is the series, write "(from {alias})".'
            )
            self._guess(path, short_forms(alias, is_root=False), place)
        if read.note:
            self._warnings.append(
                f'{place}: "({read.note})" is read as a note, and ignored. If it is another '
                f'name, move it to the aliases; if it is the series, write "(from {read.note})".'
            )
        self._guess(path, short_forms(read.name, is_root=not above), place)
        return path

    def _guess(self, path: NamePath, aliases: Iterable[tuple[str, bool]], place: str) -> None:
        new = {alias: vague for alias, vague in aliases if alias and alias != path[-1]}
        if not new:
            return
        self._guessed[path] |= new
        warning = f'{place}: "{path[-1]}" is also matched as {quoted([*new])}.'
        if vague := [alias for alias in new if new[alias]]:
            warning += (
                f" Being a common word, {quoted(vague)} counts only beside another name from its "
                "brand. To match it anywhere, list it under Aliases."
            )
        self._warnings.append(warning)


def _needs_context(name: str, place: str, remedy: str) -> str:
    return (
        f'{place}: "{name}" is a common word, so it counts only beside a relative\'s name. '
        f"To match it anywhere, {remedy}."
    )


def _shared_brackets(items: Sequence[ListItem]) -> set[str]:
    """The slugs of bracketed texts that follow several names, and so are taken for a series."""
    owners = defaultdict(set)
    for cell in {cell for item in items for cell in item.path if ")" in cell}:
        for line in cell.split("\n"):
            for read in map(read_brackets, read_joined(line).names):
                if (inside := read.alias or read.note)[:1].isalpha():
                    owners[slug(inside)].add(slug(read.name))
    return {inside for inside, names in owners.items() if len(names) > 1}
