"""The settings and progress of a training run. A process without torch can import it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from dyme.engine.settings import EngineSettings
from dyme.erasure.composition import Composition
from dyme_adapters.errors import DymeError

Recipe = Literal["instant", "composed", "paper"]
ROUND = 100
"""The updates between two checks of whether training has converged."""


class TrainingFailed(DymeError):
    """Training stopped, and what it was working on is not published."""


class DoesNotFit(TrainingFailed):
    """The device has too little free memory for a recipe, even at its smallest batch."""


@dataclass(frozen=True)
class TrainSettings:
    """How adapters are trained and verified."""

    recipe: Recipe = "composed"
    composition: Composition = "additive"
    """The composition that the adapters will be served under."""
    engine: EngineSettings = field(default_factory=EngineSettings)
    rank: int = 8
    projections: str = "vo"
    """Which of cross-attention's q, k, v and o are adapted. `instant` changes v alone."""
    steps: int | None = None
    """Updates for each group of concepts. None makes rounds of `ROUND` until it has converged."""
    batch: int | None = None
    """Prompts in an update; a group is half as many concepts. None suits it to the model."""
    rate: float = 0.007
    """Adam's step, as a share of the size of the layer's own weights."""
    aware: float = 0.05
    """λ1, the weight of input-aware orthogonality."""
    agnostic: float = 0.05
    """λ2, the weight of input-agnostic orthogonality."""
    pbo: bool = False
    """Ask for orthogonal up-projections in place of Theorem 1's condition."""
    pairs: int = 50
    seed: int = 0
    images: int | None = None
    """The fewest prompts that verify an adapter. None is 4."""
    removes: float = 0.7
    """The share of the bare model's detections that an adapter must remove."""
    keeps: float = 0.7
    """The share of the bare model's bystanders that it must keep, give or take one."""
    most_images: int = 12
    """The prompts that settle a verdict which the first few leave in doubt."""
    stand_ins: int = 3
    """The most stand-ins that are tried for one concept."""

    def __post_init__(self) -> None:
        letters = set(self.projections)
        if "v" not in letters or not letters <= set("qkvo"):
            raise TrainingFailed("projections must be v, with any of the letters q, k and o.")


@dataclass(frozen=True)
class TrainingProgress:
    """How far a run has come."""

    stage: str
    done: float
    """The concepts, or an evaluation's trials, that are done, with a share for those under way."""
    total: int


def fallback_warning(recipe: Recipe) -> str:
    """What an operator is told when `recipe` does not fit, and `instant` takes its place."""
    return (
        f"The {recipe} recipe ran out of memory even at one prompt a pass, so the instant recipe "
        f"is used in its place. For {recipe} adapters, start training again with more free memory."
    )


def bank_progress(report: Callable[[TrainingProgress], None]) -> Callable[[int, int], None]:
    """Make a callback that reports how many pictures of the judge's bank have been drawn."""
    return lambda done, total: report(TrainingProgress("drawing the judge's bank", done, total))
