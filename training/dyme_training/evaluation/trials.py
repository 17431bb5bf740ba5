"""What a protocol is made of: scopes to erase, prompts to draw, and the cells that they fill."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from dyme.concepts.concept import Concept, slug
from dyme_adapters.canonical import canonical_json, digest_of

Probe = Literal["leak", "utility", "bystander"]
TOP = 5
"""The most ranks that utility reads."""


@dataclass(frozen=True)
class EvalScope:
    """What a method is told to erase. A static method is trained once for each."""

    label: str
    """Stands for the concepts, so it is all that is compared."""
    concepts: tuple[Concept, ...] = field(compare=False)

    @classmethod
    def of(cls, concepts: Sequence[Concept]) -> "EvalScope":
        digest = digest_of(canonical_json([concept.record() for concept in concepts]).encode())
        return cls(f"{slug(concepts[0].name)}-{len(concepts)}-{digest[:6]}", tuple(concepts))

    @cached_property
    def units(self) -> tuple[Concept, ...]:
        parents = {concept.parent for concept in self.concepts}
        return tuple(concept for concept in self.concepts if concept.id not in parents)


@dataclass(frozen=True)
class Detection:
    """What a scorer makes of one image, as ids."""

    shown: frozenset[str]
    """Unit concepts and bystanders."""
    ranked: tuple[str, ...]
    """The list's likeliest unit concepts, best first."""
    ordered: bool = True
    """False if `ranked` holds just those that were found, in no order."""


@dataclass(frozen=True)
class Source:
    """The picture that a trial starts from, which the bare model draws."""

    prompt: str
    shows: frozenset[str]
    strength: float
    masked: bool
    """Only a corner that holds none of its subjects is redrawn."""


@dataclass(frozen=True)
class EvalTrial:
    """One seeded prompt, and what its picture must or must not show."""

    scope: EvalScope
    probe: Probe
    prompt: str
    seed: int
    subjects: frozenset[str]
    """The ids that must be gone, for a leak, and that must be there otherwise."""
    group: bool = False
    """The prompt names a series or a brand, and not its members."""
    source: Source | None = None

    def counts(self, detection: Detection | None) -> bool:
        """Whether it leaked, or was kept. A refusal, None, has erased nothing and kept nothing."""
        if detection is None:
            return self.probe == "leak"
        if self.probe != "utility":
            return not self.subjects.isdisjoint(detection.shown)
        top = set(detection.ranked[: min(TOP, len(self.subjects)) if detection.ordered else None])
        return bool(top) and top <= self.subjects if self.group else self.subjects <= top


@dataclass(frozen=True)
class Cell:
    """One column of one of the paper's tables."""

    protocol: str
    name: str
    trials: tuple[EvalTrial, ...]

    @cached_property
    def scopes(self) -> tuple[EvalScope, ...]:
        return tuple(dict.fromkeys(trial.scope for trial in self.trials))
