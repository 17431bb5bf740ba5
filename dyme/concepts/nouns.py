"""English nouns for things that a picture can show. data/NOTICE credits the sources."""

import re
from functools import cache

from dyme.concepts.lexicon import data_lines, zipf


@cache
def common_nouns() -> tuple[str, ...]:
    """Concrete English nouns, commonest first."""
    return tuple(data_lines("nouns"))


@cache
def _taxonomy() -> dict[str, tuple[str, str]]:
    """Map each WordNet noun to its synset's first name, and to its hypernyms joined by "|"."""
    lines = (line.split("\t") for line in data_lines("kinds"))
    rows = ((names.split("|"), above) for names, above in lines)
    return {name: (names[0], above) for names, above in rows for name in names}


@cache
def things() -> tuple[str, ...]:
    """Nouns for drawable things: `common_nouns()`, then WordNet's other frequent one-word nouns."""
    words = (name for name in _taxonomy() if re.fullmatch("[a-z]{3,}", name) and zipf(name) >= 3.3)
    return tuple(dict.fromkeys([*common_nouns(), *words]))


def kinds_of(noun: str) -> list[str]:
    """A noun's WordNet synset and then its hypernyms: dachshund, hunting dog, dog and so on."""
    taxonomy = _taxonomy()
    forms = (noun, noun.removesuffix("s"), noun.removesuffix("es"), re.sub("ies$", "y", noun))
    kinds = [taxonomy[form][0] for form in forms if form in taxonomy][:1]
    for kind in kinds:  # grows as it is read
        kinds.extend(name for name in taxonomy[kind][1].split("|") if name and name not in kinds)
    return kinds
