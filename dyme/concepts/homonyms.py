"""Decides which listed names are judged by their sense: Link is, and Pikachu and Knife are not.

A list does not say whether a word is somebody's name or the thing itself. It is taken for the
thing, which every use then matches, unless the word or its series is known to be a character's.
"""

from collections import Counter

from dyme.concepts.concept import Concept, slug
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lexicon import is_first_name, is_ordinary, is_plain, is_word, word_list
from dyme.concepts.nouns import kinds_of

_CATEGORIES = frozenset(
    """abuse adult animals banned blocked blocklist categories classes concepts content drugs
    explicit forbidden gore harmful hate illegal moderation nsfw nudity objects policy prohibited
    restricted safety sexual symbols terms topics unsafe vehicles violence weapons words
    """.split()  # noqa: SIM905
)
"""Words of a heading under which a list puts everyday things, and not a story's characters."""


def has_another_sense(name: str) -> bool:
    """Whether a name is also a word, a place, or the name of many others."""
    text = _bare(name)
    borne = any(text in word_list(each) for each in ("given_names", "places", "namesakes"))
    phrase = " " in text and all(map(is_plain, text.split())) and bool(kinds_of(text))  # Black Cat
    return borne or is_ordinary(text) or phrase


def is_judged(name: str, concept: Concept, listed: Hierarchy) -> bool:
    """Whether a concept's name or alias also means something that its list does not cover."""
    if not (has_another_sense(name) and _may_be_somebody(concept)):
        return False
    *headings, own = map(_bare, concept.path)
    is_title = concept.whole or not listed.is_leaf(concept.id)
    if any(map(_is_franchise, [*headings, own] if is_title else headings)):
        return True
    text = _bare(name)
    if is_first_name(text) and not _is_word_or_place(text):
        return True  # Mario is no thing.
    if concept.kind == "person":
        return _is_somebody(text) or not _is_thing(own) or not kinds_of(own)  # Pink, but not Child
    is_among_things = any(map(_is_thing, headings)) or concept.parent in listed.derived(_of_things)
    return _is_somebody(text) and not (name.islower() or is_among_things)


def needs_its_series(concept: Concept) -> bool:
    """Whether a concept's name alone is an everyday word, so that a model needs its parent too."""
    if concept.match == "context" or not concept.parent:
        return bool(concept.parent)
    *headings, own = concept.path
    is_character = is_plain(own.lower()) and _may_be_somebody(concept)
    return is_character and any(_is_franchise(_bare(each)) for each in headings)


def _may_be_somebody(concept: Concept) -> bool:
    headings = (each for each in map(_bare, concept.path[:-1]) if not _is_franchise(each))
    is_filed_as_thing = any(_CATEGORIES.intersection(each.split()) for each in headings)
    return concept.kind in ("character", "person") and not is_filed_as_thing


def has_judged_names(listed: Hierarchy) -> bool:
    return any(is_judged(name, c, listed) for c in listed.values() for name in (c.name, *c.aliases))


def _is_franchise(title: str) -> bool:
    """Whether a heading is a well-known work or its owner, or holds an unmistakable one."""
    words, known = title.split(), word_list("franchises")
    runs = (" ".join(words[i:j]) for j in range(len(words) + 1) for i in range(j))
    return any(run in known and (run == title or not _is_word_or_place(run)) for run in runs)


def _is_word_or_place(text: str) -> bool:
    return is_plain(text) or text in word_list("places")


def _is_somebody(text: str) -> bool:
    return text in word_list("namesakes") or is_first_name(text)


def _is_thing(text: str) -> bool:
    return all(map(is_word, text.split())) and not _is_somebody(text)


def _of_things(listed: Hierarchy) -> set[str]:
    """The ids of the parents, with "" for the top, of which half the children are only words."""
    balance = Counter[str]()
    for concept in listed.values():
        balance[concept.parent] += 1 if _is_thing(_bare(concept.name)) else -1
    return {parent for parent, lead in balance.items() if lead >= 0}


def _bare(name: str) -> str:
    return slug(name.replace("&", " and ")).replace("-", " ").removeprefix("the ")
