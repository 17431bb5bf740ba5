"""From the concepts that a prompt invokes to the adapters that erase them, or to a refusal."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from dyme.concepts.concept import Concept, Kind
from dyme.concepts.resolution import Member, Resolution
from dyme.erasure.composition import Composition
from dyme.erasure.eligibility import eligibility
from dyme.errors import INVOKES, SHOWS, ConceptBlocked, ConceptRefused
from dyme_adapters.release import Entry, Release, StandIn


@dataclass(frozen=True)
class Target:
    """A concept to erase, and the adapter that erases it."""

    concept: str
    name: str
    digest: str
    direct: bool = True
    """False if it came only through an ancestor: it then runs when it responds to the prompt."""
    candidate: bool = False
    """The match is doubtful: it runs only when it responds, and its absence blocks nothing."""
    described: str = ""
    """The words that matched its description, if the prompt does not name it."""
    sightings: int = 0
    """How often the guard has seen it in this image's earlier drawings."""
    kind: Kind = "character"
    substitute: str = ""
    """The list's: words, "absence", "similar", or empty for the default."""
    stand_in: StandIn | None = None
    contrast: float = 0
    joint_contrast: float = 0

    @classmethod
    def of(cls, concept: Concept, entry: Entry) -> "Target":
        keyword = concept.substitute.lower()
        # What was measured for one substitute says nothing of another.
        stale = concept.has_given_substitute and entry.substitute != concept.substitute
        return cls(
            concept.id,
            entry.name,
            entry.digest,
            kind=concept.kind,
            substitute=concept.substitute if concept.has_given_substitute else keyword,
            stand_in=None if stale else entry.stand_in,
            contrast=entry.contrast,
            joint_contrast=entry.joint_contrast,
        )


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
    flagged: Sequence[str] = (),
) -> Erasure:
    """Find each member's adapter, or raise ConceptBlocked if one may not serve.

    `flagged` holds an id for each time that the guard saw it. It may be a member already.
    """
    if resolution.refused:
        raise ConceptRefused([member.concept.name for member in resolution.refused])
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
            seen, direct = flagged.count(concept.id), member.direct and not candidate
            target = replace(
                Target.of(concept, entry),
                direct=direct or bool(seen),
                candidate=candidate,
                described=member.matched if direct and member.reason == "description" else "",
                sightings=seen,
            )
            targets.append(target)
        elif not candidate:
            refused.setdefault(found.reason, []).append(concept.name)
    for reason, names in refused.items():
        pictured = {*names} <= {m.concept.name for m in members if m.reason == "picture"}
        raise ConceptBlocked(names, reason, SHOWS if pictured else INVOKES)
    return Erasure(tuple(targets), composition)


def erased_members(resolution: Resolution, applied: Collection[str]) -> tuple[Member, ...]:
    """What an image was drawn without: the subset, and the candidates that the model confirmed."""
    return (*resolution.concepts, *(m for m in resolution.candidates if m.concept.id in applied))
