"""Names that ordinary prompts use too, and the words of a prompt that may be a name."""

import re
from dataclasses import dataclass
from itertools import groupby

from wordfreq import zipf_frequency

from dyme.concepts.hierarchy import Hierarchy
from dyme_service.policy.fields import MAX_LABEL

# On the Zipf scale, 3 is once in a million words and 4 is ten times that.
EVERYDAY = 3.7
RARE = 3.0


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
                Risk(concept.id, name, f"{reason} Set match to context if that is too wide.")
                for name in (concept.name, *concept.aliases)
                if (reason := _why_ordinary(name))
            ]
    return tuple(found)


def _why_ordinary(name: str) -> str | None:
    if name.isascii() and (len(name) <= 2 or name.isdigit()):
        return "A number or so short a name turns up in unrelated prompts."
    if " " not in name and zipf_frequency(name, "en") >= EVERYDAY:
        return "It is a frequent word in English, so unrelated prompts may match."
    return None


def suggest_alias(prompt: str) -> str | None:
    """The rarest run of rare words; else the whole prompt, which can match little else."""
    words = [(word, zipf_frequency(word[0], "en")) for word in re.finditer(r"[^\W\d_]+", prompt)]
    runs = [list(run) for rare, run in groupby(words, key=lambda w: w[1] < RARE) if rare]
    if runs:
        rarest = min(runs, key=lambda run: sum(zipf - RARE for _, zipf in run))
        prompt = prompt[rarest[0][0].start() : rarest[-1][0].end()]
    return prompt.strip() if words and len(prompt) <= MAX_LABEL else None
