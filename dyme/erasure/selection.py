"""From the concepts that a prompt invokes to the adapters that erase them, or to a refusal."""

from dataclasses import dataclass

from dyme.concepts.concept import Concept
from dyme.concepts.resolution import Resolution
from dyme.erasure.composition import Composition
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
    """Every member needs a published adapter that passed under `composition`."""
    members = sorted(resolution.members, key=lambda m: (not m.direct, m.reason == "always"))
    if missing := [m.concept.name for m in members if not _published(m.concept, release)]:
        raise ConceptBlocked(missing, "no adapter has been published.")
    entries = [(member, release.entries[member.concept.id]) for member in members]
    untried = [e.name for _, e in entries if composition not in e.verification.compositions]
    if untried and not any_composition:
        raise ConceptBlocked(untried, f"no adapter has passed verification under {composition}.")
    targets = (
        Target(m.concept.id, e.name, e.digest, m.direct, m.direct and m.reason in UNNAMED)
        for m, e in entries
    )
    return Erasure(tuple(targets), composition)


def _published(concept: Concept, release: Release) -> bool:
    """An adapter acts on the tokens of its name, and an id can outlive a change of spelling."""
    entry = release.entries.get(concept.id)
    return entry is not None and entry.name.lower() == concept.name.lower()
