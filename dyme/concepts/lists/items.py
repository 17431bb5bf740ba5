"""From items to concepts: what each cell means, and what is doubtful about it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from dyme.concepts.concept import KINDS, MATCHES, Concept, slug
from dyme.concepts.lexicon import is_ordinary
from dyme.concepts.lists.columns import ListItem
from dyme.concepts.lists.limits import BadList, ListLimits, too_deep
from dyme.concepts.lists.names import BracketedName, clean, clean_name, read_brackets
from dyme.concepts.lists.parents import follow_parents

MAX_NAME = 300
MAX_DESCRIPTION = 1000
_FORMULA_ERROR = re.compile(r"#(?:REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)")
Choice = TypeVar("Choice", bound=str)


def concepts_of(
    items: Iterable[ListItem], limits: ListLimits, warnings: list[str]
) -> Iterator[tuple[str, Concept]]:
    """Each concept, with the place where it is listed."""
    named = []
    for item in items:
        if path := tuple(filter(None, (_name(name, item.place) for name in item.path))):
            named.append(ListItem(item.place, path, item.cells))
        else:
            warnings.append(f"{item.place}: the row has no name, and is skipped.")
    rows = follow_parents(named, limits)
    shared = _shared_brackets(rows)
    for item in rows:
        concepts = [_concept(item)]
        if any(")" in name for name in item.path):
            concepts = list(_open_brackets(concepts[0], shared, item.place, warnings))
        for concept in concepts:
            if len(concept.path) > limits.max_depth:
                raise too_deep(item.place, limits)
            yield item.place, concept


def _name(text: str, place: str) -> str:
    if len(text := text.strip()) > MAX_NAME:
        raise BadList(
            place, f'"{text[:40]}…" is over {MAX_NAME} characters. Give each name its own row.'
        )
    if _FORMULA_ERROR.fullmatch(text):
        raise BadList(place, f"{text} is a formula's error, not a name. Type the name in.")
    return clean_name(text)


def _concept(item: ListItem) -> Concept:
    cells, place = item.cells, item.place
    if not cells:
        return Concept(item.path)
    in_context = _phrases(item, "context aliases")
    descriptions = tuple(filter(None, map(clean, cells.get("description", "").split("|"))))
    substitute = clean(cells.get("substitute", ""))
    if any(len(text) > MAX_DESCRIPTION for text in (*descriptions, substitute)):
        raise BadList(
            place, f"a description or substitute is over {MAX_DESCRIPTION} characters. Shorten it."
        )
    return Concept(
        item.path,
        aliases=tuple(dict.fromkeys(_phrases(item, "aliases") + in_context)),
        descriptions=descriptions,
        substitute="absence" if substitute.lower() == "absence" else substitute,
        kind=_choice(item, "kind", KINDS, "character"),
        match=_choice(item, "match", MATCHES, "named"),
        exceptions=_phrases(item, "except"),
        context_aliases=in_context,
    )


def _phrases(item: ListItem, column: str) -> tuple[str, ...]:
    typed = re.split(r"[|;；｜\n]", item.cells.get(column, ""))
    return tuple(dict.fromkeys(filter(None, (_name(text, item.place) for text in typed))))


def _choice(item: ListItem, column: str, choices: Sequence[Choice], default: Choice) -> Choice:
    typed = clean(item.cells.get(column, ""))
    for choice in choices:
        if (typed.lower() or default) in (choice, f"{choice}s"):
            return choice
    raise BadList(
        item.place,
        f'"{typed[:60]}" is not a {column}. Use {", ".join(choices)}, or leave the cell empty.',
    )


def _shared_brackets(items: Sequence[ListItem]) -> set[str]:
    """What several names have in brackets is where they come from, and not a second name."""
    names = {name for item in items for name in item.path if name.endswith(")")}
    counts = Counter(read_brackets(name).alias for name in names)
    return {text for text, count in counts.items() if text and count > 1}


def _open_brackets(
    concept: Concept, shared: set[str], place: str, warnings: list[str]
) -> Iterator[Concept]:
    path: tuple[str, ...] = ()
    for level, written in enumerate(concept.path, 1):
        read = read_brackets(written)
        above = set(map(slug, path))
        if read.alias and (read.alias in shared or slug(read.alias) in above):
            read = BracketedName(read.name, series=read.alias)
        if read.series and slug(read.series) not in above:
            path += (read.series,)
        path += (read.name,)
        own = concept if level == len(concept.path) else Concept(path, kind=concept.kind)
        if own is concept or read.alias:
            yield replace(own, path=path, aliases=(*own.aliases, *filter(None, [read.alias])))
        for member in read.members:
            # Nobody chose to block every "George" by writing "The Jetsons (George, Jane)".
            vague = is_ordinary(member.lower())
            yield Concept((*path, member), kind=own.kind, match="context" if vague else "named")
            if vague:
                warnings.append(
                    f'{place}: "{member}" is a common word, so it counts only beside a '
                    "relative's name. To match it anywhere, give it its own row."
                )
        if read.alias:
            warnings.append(
                f'{place}: "{read.alias}" is read as another name for "{read.name}". '
                f'If it is the series, write "(from {read.alias})".'
            )
        if read.note:
            warnings.append(
                f'{place}: "({read.note})" is read as a note, and ignored. If it is another '
                f'name, move it to the aliases; if it is the series, write "(from {read.note})".'
            )
