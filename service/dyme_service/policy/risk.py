"""Names that ordinary prompts use too, and the words of a prompt that may be a name."""

import re
from dataclasses import dataclass
from itertools import groupby

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lexicon import is_ordinary
from dyme_service.fields import MAX_LABEL


@dataclass(frozen=True)
class Risk:
    concept: str
    name: str
    reason: str


def risks(hierarchy: Hierarchy) -> tuple[Risk, ...]:
    found = []
    for concept in hierarchy.values():
        if concept.match == "always":
            found.append(Risk(concept.id, concept.name, "It is erased from every request."))
        elif concept.match == "named":
            found += [
                Risk(concept.id, name, f"{reason} If that is too wide, set its match to context.")
                for name in (concept.name, *concept.aliases)
                if (reason := _why_ordinary(name))
            ]
    return tuple(found)


def _why_ordinary(name: str) -> str | None:
    if is_ordinary(name.lower().removeprefix("the ")):
        return "It is a common word, so prompts that use its everyday sense will match."
    if name.isascii() and len(name) <= 2:
        return "So short a name turns up in unrelated prompts."
    return None


def suggest_alias(prompt: str) -> str | None:
    """The longest run of words that are in no dictionary, or else the whole prompt."""
    words = re.finditer(r"\w{2,}", prompt)
    runs = [
        [*run] for known, run in groupby(words, lambda w: is_ordinary(w[0].lower())) if not known
    ]
    names = [prompt[run[0].start() : run[-1].end()] for run in runs]
    alias = max(names, key=len, default=prompt.strip())
    return alias if 0 < len(alias) <= MAX_LABEL else None
