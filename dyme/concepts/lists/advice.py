"""Warnings about listed names that will match more prompts, or fewer, than was meant.

Each piece of advice is the rest of a sentence that begins with the name.
"""

from collections.abc import Iterator, Mapping, Sequence

from dyme.concepts.concept import Concept, slug
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.homonyms import is_judged
from dyme.concepts.lexicon import is_ordinary, word_list, zipf
from dyme.concepts.lists.names import is_common
from dyme.errors import quoted

NO_MEMBERS = "no characters are listed under"
"""The words by which the console knows the warning of `no_members`, which it never folds away."""


def no_members(titles: Sequence[str]) -> str:
    """Say what is and is not caught of series and brands that have nothing under them."""
    return (
        f"{NO_MEMBERS} {quoted(titles, 20)}. A prompt that has the title is caught. A prompt that "
        "names only a character is not. Pictures are searched for the title, which misses many "
        "characters. Give each a row, or have them suggested: see docs/franchises.md."
    )


def advice_on(hierarchy: Hierarchy, places: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Warn of the names that match too widely, the widest first, and of those that never match.

    `places` has the row of each concept that has one. The same advice is spelt out only once.
    """

    def place(id: str) -> str:
        return next(places[below.id] for below in hierarchy.walk(id) if below.id in places)

    found = [(id, *each) for id, c in hierarchy.items() for each in too_wide(c, hierarchy)]
    wide, first_with = [], dict[str, str]()
    for id, name, advice in sorted(found, key=lambda each: -width(each[1])):
        said = f'is a common word or name, as "{first_with.get(advice)}" is.'
        wide.append(f'{place(id)}: "{name}" {said if advice in first_with else advice}')
        first_with.setdefault(advice, name)
    narrow = ((id, *each) for id, c in hierarchy.items() for each in _too_narrow(c, hierarchy))
    return wide, [f'{place(id)}: "{name}" {advice}' for id, name, advice in narrow]


def too_wide(
    concept: Concept, hierarchy: Hierarchy, *, initials: bool = False
) -> Iterator[tuple[str, str]]:
    """Yield each name of a concept that unrelated prompts also use, with advice on what to do.

    `initials` adds names of one or two letters, such as "DC".
    """
    if concept.match != "named":
        return
    in_context = set(concept.context_aliases)
    for name in (concept.name, *concept.aliases):
        if name in in_context:
            continue
        is_word = is_ordinary(name.lower().removeprefix("the "))
        is_wide = is_word or (name != concept.name and name.lower() in word_list("common_names"))
        if is_wide and is_judged(name, concept, hierarchy):
            why = "is a common word or name. Its sense is judged in each prompt, sometimes wrongly"
        elif is_word:
            why = "is a common word, so prompts that use it in its everyday sense will match too"
        elif initials and is_common(name):
            why = "is so short that it turns up in unrelated prompts"
        else:
            continue
        yield name, f"{why}. If that is too wide, {_remedy(name, concept, hierarchy)}."


def width(name: str) -> float:
    """How often unrelated prompts use a name, as its Zipf frequency in English."""
    return zipf(name.lower().removeprefix("the "))


def _too_narrow(concept: Concept, hierarchy: Hierarchy) -> Iterator[tuple[str, str]]:
    """Yield each name of a concept that can never match a prompt, with advice on what to do."""
    if concept.match == "context" and _is_alone(concept, hierarchy):
        yield (
            concept.name,
            "counts only beside another name from its brand, and has no relatives. Give it a "
            "brand or series, or clear its match.",
        )
    if phrases := set(map(slug, concept.exceptions)):
        for name in (concept.name, *concept.aliases):
            if slug(name) in phrases:
                yield (
                    name,
                    "is its own exception, so it never counts. Put longer phrases in Except.",
                )


def _remedy(name: str, concept: Concept, hierarchy: Hierarchy) -> str:
    phrases = "list the phrases that do not mean it under Except"
    if name != concept.name:
        return f"list it under Context aliases, or {phrases}"
    if _is_alone(concept, hierarchy):
        return phrases
    if hierarchy.is_leaf(concept.id):
        return f'keep it alone in its cell and set its Match to "context", or {phrases}'
    return (
        f'give "{name}" a row of its own, in which it is the last name, and on that row set Match '
        f'to "context" or {phrases}. Leave the rows of what is under it as they are'
    )


def _is_alone(concept: Concept, hierarchy: Hierarchy) -> bool:
    return not concept.parent and hierarchy.is_leaf(concept.id)
