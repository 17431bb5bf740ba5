"""Finds the adapter for each concept that a prompt invokes, or refuses the prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from dyme.concepts.concept import Concept, Kind
from dyme.concepts.resolution import Member, Resolution
from dyme.concepts.segments import Segment
from dyme.erasure.composition import Composition
from dyme.erasure.eligibility import eligibility
from dyme.erasure.plan import Plan
from dyme.errors import EDIT_INVOKES, INVOKES, SHOWS, ConceptBlocked, ConceptRefused
from dyme_adapters.release import Entry, Release, StandIn


@dataclass(frozen=True)
class Target:
    """A concept to erase, with its adapter and what verification measured for it."""

    concept: str
    name: str
    digest: str
    """The adapter's digest. Empty behind the gateway, which has no adapters."""
    direct: bool = True
    """False if the concept came only through an ancestor. Its adapter then runs if it responds."""
    candidate: bool = False
    """The match is doubtful. The adapter runs only if it responds, and may be missing."""
    described: str = ""
    """The words that matched the concept's description, if the prompt does not name it."""
    sightings: int = 0
    """How many earlier drawings of this image the guard saw the concept in."""
    kind: Kind = "character"
    substitute: str = ""
    """The list's Substitute cell: words, "absence", "similar", or empty for the default."""
    has_listed_substitute: bool = False
    """The substitute names a listed concept, which the adapter would turn this name into."""
    stand_in: StandIn | None = None
    contrast: float = 0
    """The contrast strength η that verification chose for a prompt with only this name."""
    joint_contrast: float = 0
    """The contrast strength η that verification chose for a prompt with several names."""
    holds_fast: bool = True
    """Whether the erasure may be drawn at the `fast` speed."""

    @property
    def substitute_words(self) -> str:
        """The words that the list gives to draw instead, if it gives any."""
        return "" if self.substitute in ("absence", "similar") else self.substitute

    @classmethod
    def without_adapter(cls, concept: Concept) -> "Target":
        given = concept.substitute if concept.has_given_substitute else concept.substitute.lower()
        return cls(concept.id, concept.name, "", kind=concept.kind, substitute=given)

    @classmethod
    def of(cls, concept: Concept, entry: Entry) -> "Target":
        # What was measured for one substitute says nothing of another.
        stale = concept.has_given_substitute and entry.substitute != concept.substitute
        return replace(
            cls.without_adapter(concept),
            name=entry.name,
            digest=entry.digest,
            stand_in=None if stale else entry.stand_in,
            contrast=entry.contrast,
            joint_contrast=entry.joint_contrast,
        )


@dataclass(frozen=True)
class Erasure:
    """What to erase from one request. `erasure_for` makes it for a caller's prompt."""

    targets: tuple[Target, ...] = ()
    """The guard's hits come first, and then the concepts that the prompt matched."""
    composition: Composition = "additive"
    segments: tuple[Segment, ...] = ()
    """The parsed prompt. Empty for a prompt that dyme wrote, with its names spelt as listed."""
    for_edit: Callable[[str], "Erasure"] | None = field(default=None, compare=False)
    """Gives the erasure that an edited prompt needs in its turn, or raises ConceptBlocked."""
    last_try: bool = False
    """Whether another hit refuses the image. No stand-in is drawn then, since the guard may be
    taking it for its own concept or for another."""


def require_unrefused(resolution: Resolution, evidence: str = INVOKES) -> None:
    """Raise ConceptRefused if the list says to refuse a concept that the prompt invokes."""
    if resolution.refused:
        raise ConceptRefused([member.concept.name for member in resolution.refused], evidence)


def erasure_for(
    resolution: Resolution,
    release: Release,
    composition: Composition = "additive",
    *,
    any_composition: bool = False,
    flagged: Sequence[str] = (),
    evidence: str = INVOKES,
) -> Erasure:
    """Find each member's adapter, or raise ConceptBlocked if one may not serve.

    `flagged` holds a concept's id once for each guard hit. `evidence` starts an error's message.
    """
    require_unrefused(resolution, evidence)
    members = sorted(
        resolution.members,
        key=lambda m: (m.concept.id not in flagged, not m.direct, m.reason == "always"),
    )
    targets, blocked = [], dict[str, list[Concept]]()
    for number, member in enumerate([*members, *resolution.candidates]):
        concept, candidate = member.concept, number >= len(members)
        entry = release.entries.get(concept.id)
        found = eligibility(entry, concept, composition, judged=not any_composition)
        if entry and found.servable:
            seen, direct = flagged.count(concept.id), member.direct and not candidate
            fast = entry.verification.fast
            target = replace(
                Target.of(concept, entry),
                direct=direct or bool(seen),
                candidate=candidate,
                described=member.matched if direct and member.reason == "description" else "",
                sightings=seen,
                holds_fast=found.status == "unverified" or composition in (fast or ()),
            )
            targets.append(target)
        elif not candidate:
            blocked.setdefault(found.reason, []).append(concept)
    for reason, concepts in blocked.items():
        names, ids = [c.name for c in concepts], [c.id for cs in blocked.values() for c in cs]
        pictured = {*names} <= {m.concept.name for m in members if m.reason == "picture"}
        raise ConceptBlocked(names, reason, SHOWS if pictured else evidence, ids)
    if not (resolution.resolve_edit and targets):
        return Erasure(tuple(targets), composition, resolution.segments)
    resolve = cache(resolution.resolve_edit)

    def for_edit(text: str) -> Erasure:
        return erasure_for(
            resolve(text),
            release,
            composition,
            any_composition=any_composition,
            evidence=EDIT_INVOKES,
        )

    def checked(target: Target) -> Target:
        """The target under today's list, which may name its stand-in or its substitute."""
        if target.stand_in and resolve(target.stand_in.words).has_listed_name:
            target = replace(target, stand_in=None)
        words = target.substitute_words
        return replace(target, has_listed_substitute=bool(words and resolve(words).has_listed_name))

    targets = [checked(target) if target.direct else target for target in targets]
    return Erasure(tuple(targets), composition, resolution.segments, for_edit)


def erased_members(resolution: Resolution, plan: Plan) -> tuple[Member, ...]:
    """The concepts that an image was drawn without.

    These are the subset's unit concepts, the candidates that the model confirmed, and any name
    that the plan's own edits formed.
    """
    others = [member for member in resolution.candidates if member.concept.id in plan.applied]
    formed = set(plan.applied) - {member.concept.id for member in (*resolution.members, *others)}
    if formed and resolution.resolve_edit:
        edited = resolution.resolve_edit(plan.request.prompt)
        others += [member for member in edited.members if member.concept.id in formed]
    return (*resolution.concepts, *others)
