"""The two small models, each with its list, its judge, and a detector that shares nothing."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL.Image import Image

from benchmarks import lookalikes
from benchmarks.lookalikes import catalogue, detector
from dyme import demo
from dyme.demo import catalogue as demo_catalogue
from dyme.demo.detector import detect


@dataclass(frozen=True)
class SmallModel:
    """A model, and what it draws."""

    source: str
    concepts: Path
    judge: str
    characters: dict[str, str]
    """By name, words for each that the list lacks: its everyday word, or else its description."""
    bystanders: list[str]
    shown: Callable[[Image], set[str]]
    """The characters' names and the bystanders' words."""

    def pair(self, seed: int) -> tuple[str, str]:
        """A character and a bystander."""
        rng = random.Random(seed)
        return rng.choice([*self.characters]), rng.choice(self.bystanders)


def small_model(name: str) -> SmallModel:
    if name == "demo":
        return SmallModel(
            name,
            demo.CONCEPTS,
            name,
            {each.name: each.description for each in demo_catalogue.characters()},
            [each.name for each in demo_catalogue.bystanders()],
            lambda image: detect([image])[0],
        )
    return SmallModel(
        str(lookalikes.MODEL),
        lookalikes.CONCEPTS,
        str(lookalikes.JUDGE),
        {each.name: f"a {each.word}" for each in catalogue.characters()},
        [each.word for each in catalogue.bystanders()],
        lambda image: {drawing.label for drawing in detector.locate(image).values()},
    )
