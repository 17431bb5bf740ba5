"""From the concepts that a prompt invokes to the adapters that erase them, or to a refusal."""

from dataclasses import dataclass

from dyme.concepts.resolution import Resolution
from dyme.erasure.composition import Composition
from dyme.erasure.eligibility import eligibility
from dyme.errors import ConceptBlocked
from dyme_adapters.release import Release

UNNAMED = ("description", "guard")
"""Reasons for which the prompt lacks the tokens that the adapter acts on."""


@dataclass(frozen=True)
class Target:
    concept: str
    name: str
    digest: str
    direct: bool = True
    """False if it came only through an ancestor: it then runs when it responds to the prompt."""
    negated: bool = False
    """Its erasure relies on its name in the negative prompt."""


@dataclass(frozen=True)
class Erasure:
    """The subset of one request, with the targets that the prompt matched first."""

    targets: tuple[Target, ...] = ()
    composition: Composition = "additive"


def erasure_for(
    resolution: Resolution,
    release: Release,
    composition: Composition = "additive",
    *,
    any_composition: bool = False,
) -> Erasure:
    """Find each member's adapter, or raise ConceptBlocked if one may not serve."""
    members = sorted(resolution.members, key=lambda m: (not m.direct, m.reason == "always"))
    refused: dict[str, list[str]] = {}
    for concept in (member.concept for member in members):
        entry = release.entries.get(concept.id)
        found = eligibility(entry, concept, composition, judged=not any_composition)
        if not found.servable:
            refused.setdefault(found.reason, []).append(concept.name)
    for reason, names in refused.items():
        raise ConceptBlocked(names, reason)
    entries = [(member, release.entries[member.concept.id]) for member in members]
    targets = (
        Target(m.concept.id, e.name, e.digest, m.direct, m.direct and m.reason in UNNAMED)
        for m, e in entries
    )
    return Erasure(tuple(targets), composition)
