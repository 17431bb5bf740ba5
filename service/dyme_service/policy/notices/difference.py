"""Compares two concept hierarchies: what the first would match in a prompt and the second not.

Concepts are compared by name and not by id, so "Simba" with no brand equals Disney's Simba.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dyme.concepts.concept import Concept, is_within, slug
from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.changes import changed
from dyme_service.policy.names import Names, needs_context, unlicensed_namesakes
from dyme_service.policy.snapshot import Policy

RuleKind = Literal[
    "name",  # a unit concept's own name matches, and with it all else that is listed of it
    "group",  # the same for a brand or series
    "own",  # its name matches as itself, and not only as the name in `text`
    "alias",
    "anywhere",  # a name or alias matches with no relative's name beside it
    "phrase",  # a name matches in a phrase that the other hierarchy excepts
    "ancestor",  # the name of a brand or series invokes it
    "description",
    "always",
    "refuse",
    "refuse_group",  # the name of a brand or series is refused, as a concept under it is
    "picture",
    "licence",  # it is erased for the tenant in `text`, whose licence is for another listing of it
]


@dataclass(frozen=True)
class Rule:
    """One way in which a concept is matched, such as an alias. `text` is the alias or the like."""

    concept: Concept
    kind: RuleKind
    text: str


def only_in(one: Names, other: Names) -> list[Rule]:
    """List the matching rules that the hierarchy of `one` has and that of `other` lacks."""
    return [
        Rule(concept, kind, text)
        for concept in changed(other.hierarchy, one.hierarchy).values()
        for kind, text in _missing_rules(concept, one, other)
    ]


def refused_groups(new: Hierarchy, old: Hierarchy) -> list[Rule]:
    """List the brands and series whose names only `new` refuses, for a concept under them."""
    ids = (new.with_ancestors(new.refused) - old.with_ancestors(old.refused)) & new.groups
    return [Rule(new[id], "refuse_group", "") for id in sorted(ids)]


def unlicensed_in(new: Policy, old: Policy) -> list[Rule]:
    """List the names that a tenant is licensed to draw under `old`, and is not under `new`."""
    rules = []
    for tenant, nodes in old.licences.items():
        freed = [c for id in sorted(nodes & old.hierarchy.keys()) for c in old.hierarchy.walk(id)]
        known = unlicensed_namesakes(freed, old.hierarchy, nodes)
        found = unlicensed_namesakes(freed, new.hierarchy, new.licensed(tenant))
        rules += [Rule(c, "licence", tenant) for id, c in found.items() if id not in known]
    return rules


def _missing_rules(concept: Concept, one: Names, other: Names) -> Iterator[tuple[RuleKind, str]]:
    name, same = concept.name, other.hierarchy.get(concept.id)
    namesakes = (*other.meant(name), *([same] if same else []))
    if not other.meant(name) and (one.meant(name) or not same):
        yield "name" if one.hierarchy.is_leaf(concept.id) else "group", name
        return
    if all(slug(c.name) != slug(name) for c in namesakes):
        yield "own", namesakes[0].name
    for text in (name, *concept.aliases):
        if not other.meant(text):
            if one.meant(text):
                yield "alias", text
        elif not other.invoked(text) and (not needs_context(concept, text) or one.invoked(text)):
            yield "anywhere", text
    excepted = {phrase.lower() for phrase in concept.exceptions}
    for phrase in dict.fromkeys(phrase for c in namesakes for phrase in c.exceptions):
        if phrase.lower() not in excepted and one.invoked(phrase) and not other.invoked(phrase):
            yield "phrase", phrase
    for ancestor in () if same else one.hierarchy.ancestors(concept.id):
        above = {c.id for c in other.meant(ancestor.name)}
        if above and not any(is_within(c.id, above) for c in namesakes):
            yield "ancestor", ancestor.name
    for text in concept.descriptions:
        if all(text not in c.descriptions for c in namesakes):
            yield "description", text
    if concept.match == "always":
        always = {c.id for c in other.hierarchy.always}
        if not any(is_within(c.id, always) for c in namesakes):
            yield "always", ""
    if concept.action == "refuse" and all(c.action != "refuse" for c in namesakes):
        yield "refuse", ""
    kept = {picture.digest for c in namesakes for picture in c.pictures}
    yield from (("picture", each.name) for each in concept.pictures if each.digest not in kept)
