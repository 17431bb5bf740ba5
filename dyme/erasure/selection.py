"""From the concepts that a prompt invokes to the adapters that erase them, or to a refusal."""

from collections.abc import Collection
from dataclasses import dataclass

from dyme.concepts.resolution import Member, Resolution
from dyme.erasure.composition import Composition
from dyme.erasure.eligibility import eligibility
from dyme.errors import ConceptBlocked
from dyme_adapters.release import Release

UNNAMED = ("description", "guard")
"""Reasons for which the prompt lacks the tokens that the adapter acts on."""


@dataclass(frozen=True)
class Target:
    """A concept to erase, and the adapter that erases it."""

    concept: str
    name: str
    digest: str
    direct: bool = True
    """False if it came only through an ancestor: it then runs when it responds to the prompt."""
    negated: bool = False
    """Its erasure relies on its name in the negative prompt."""
    candidate: bool = False
    """The match is doubtful: it runs only when it responds, and its absence blocks nothing."""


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
    flagged: Collection[str] = (),
) -> Erasure:
    """Find each member's adapter, or raise ConceptBlocked if one may not serve.

    `flagged` is what the guard saw. It may be a member already, and idle or not negated.
    """
    members = sorted(
        resolution.members,
        key=lambda m: (m.concept.id not in flagged, not m.direct, m.reason == "always"),
    )
    targets, refused = [], dict[str, list[str]]()
    for number, member in enumerate([*members, *resolution.candidates]):
        concept, candidate = member.concept, number >= len(members)
        entry = release.entries.get(concept.id)
        found = eligibility(entry, concept, composition, judged=not any_composition)
        if entry and found.servable:
            seen, direct = concept.id in flagged, member.direct and not candidate
            negated = seen or (direct and member.reason in UNNAMED)
            targets.append(
                Target(concept.id, entry.name, entry.digest, seen or direct, negated, candidate)
            )
        elif not candidate:
            refused.setdefault(found.reason, []).append(concept.name)
    for reason, names in refused.items():
        raise ConceptBlocked(names, reason)
    return Erasure(tuple(targets), composition)


def erased_members(resolution: Resolution, applied: Collection[str]) -> tuple[Member, ...]:
    """What an image was drawn without: the subset, and the candidates that the model confirmed."""
    return (*resolution.concepts, *(m for m in resolution.candidates if m.concept.id in applied))
