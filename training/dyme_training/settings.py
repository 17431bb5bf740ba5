"""What a training run can be told. A process without torch can import it."""

from dataclasses import dataclass, field
from typing import Literal

from dyme.engine.request import Composition, EngineSettings

Recipe = Literal["instant", "composed", "paper"]


@dataclass(frozen=True)
class TrainSettings:
    recipe: Recipe = "composed"
    composition: Composition = "additive"
    """The one that the adapters will be served under."""
    engine: EngineSettings = field(default_factory=EngineSettings)


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int
