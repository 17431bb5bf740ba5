"""Things that a picture can show. data/NOTICE credits the sources."""

import re
from functools import cache
from importlib.resources import files


@cache
def common_nouns() -> tuple[str, ...]:
    """Concrete English nouns, commonest first."""
    return tuple(files(__package__).joinpath("data/nouns.txt").read_text("ascii").split())


@cache
def _taxonomy() -> dict[str, tuple[str, str]]:
    """For each name of a thing: the first name of its kind, and of the kind above."""
    lines = files(__package__).joinpath("data/kinds.txt").read_text("ascii").splitlines()
    rows = ((names.split("|"), parent) for names, parent in (line.split("\t") for line in lines))
    return {name: (names[0], parent) for names, parent in rows for name in names}


def kinds_of(noun: str) -> list[str]:
    """What a noun or its plural is, narrowest first: a dachshund is a hunting dog, and a dog."""
    taxonomy = _taxonomy()
    forms = (noun, noun.removesuffix("s"), noun.removesuffix("es"), re.sub("ies$", "y", noun))
    kinds: list[str] = []
    name = next((form for form in forms if form in taxonomy), "")
    while name and taxonomy[name][0] not in kinds:
        kind, name = taxonomy[name]
        kinds.append(kind)
    return kinds
