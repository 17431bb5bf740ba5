"""From a list and a prompt to a plan, as the server and `Pipeline` go, with no model."""

import re

from dyme.concepts.lists import read_list
from dyme.concepts.resolver import Resolver
from dyme.erasure.planning import PlanSettings, Reader, make_plan
from dyme.erasure.selection import erasure_for
from dyme.request import ModelFacts, Request
from dyme_adapters.release import Entry, Release, Verification

FACTS = ModelFacts("model", "0", 64, 64, 8, 77, guidance_scale=3)


def listed(text):
    return read_list(text.encode(), "list.csv").hierarchy


class Planner:
    """Every concept has an adapter but the `untrained`. `measured` has entries' fields, by id.

    An adapter responds to a prompt that has a word of its name, and to every capitalised word.
    """

    def __init__(self, hierarchy, measured=(), untrained=()):
        self.resolver, measured = Resolver(hierarchy), dict(measured)
        passed = Verification("passed")
        entries = {
            id: Entry(id, c.name, "instant", passed, c.kind, c.substitute, **measured.get(id, {}))
            for id, c in hierarchy.items()
            if id not in untrained
        }
        self.release = Release("0", entries)

    def __call__(
        self,
        prompt,
        licensed=(),
        flagged=(),
        erase=(),
        composition="additive",
        weighted=False,
        word_responses=None,
        **how,
    ):
        self.found = found = self.resolver.resolve(prompt, erase, frozenset(licensed), flagged)
        erasure = erasure_for(
            found, self.release, composition, any_composition=True, flagged=flagged
        )
        reader = Reader(_shares_a_word, word_responses or _capitalised, lambda text: 1)
        request = Request(found.prompt, weighted=weighted)
        return make_plan(request, erasure, FACTS, PlanSettings(**how), reader)


def _shares_a_word(target, text):
    return float(not target.candidate and any(word in text for word in target.name.split()))


def _capitalised(target, text):
    return {word.span(): float(word[0][0].isupper()) for word in re.finditer(r"\w+", text)}


def adapted(plan):
    return [adapter.concept for adapter in plan.adapters]
