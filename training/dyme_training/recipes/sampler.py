"""Samples what each recipe trains on: a prompt, and the adapters that are active for it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dyme.concepts.concept import Concept
from dyme.concepts.nouns import common_nouns
from dyme.models.text import TextEncoder
from dyme_training.prompts import Subject, TrainingPrompt

MOST_SUBJECTS = 5


class TrainingExample(NamedTuple):
    """A prompt, and the concepts whose adapters run on it."""

    prompt: TrainingPrompt
    active: Sequence[Concept]
    """The concepts whose adapters run on the prompt. The first is one that is being trained."""


@dataclass(frozen=True)
class PromptSampler:
    """Samples training prompts for the `learners`, mixing in `frozen` concepts and other nouns."""

    learners: Sequence[Concept]
    frozen: Sequence[Concept]
    bystanders: Sequence[str]
    encoder: TextEncoder

    def paper(self, rng: random.Random) -> TrainingExample:
        """Sample as the DyME paper does: a prompt with one concept, and only its adapter active."""
        concept = rng.choice(self.learners)
        return TrainingExample(TrainingPrompt.of([concept], rng, self.encoder), [concept])

    def composed(self, rng: random.Random) -> TrainingExample:
        """Sample as in serving: several adapters active, some unneeded, and bystanders named."""
        first, chance = rng.choice(self.learners), rng.random()
        others = [self._listed(rng) for _ in range(rng.choice((0, 0, 0, 1, 1, 2, 3, 4)))]
        idle = [self._listed(rng) for _ in range(rng.choice((0, 0, 0, 1, 3, 8)))]
        named = list(dict.fromkeys([first, *others]))
        active = list(dict.fromkeys(named + idle))
        if chance < 0.1:
            return TrainingExample(TrainingPrompt(), active)
        if chance < 0.2:
            named = []
        count = min(rng.choice((0, 1, 1, 1, 2) if named else (1, 2, 3)), MOST_SUBJECTS - len(named))
        company = [self._bystander(rng, active) for _ in range(count)]
        return TrainingExample(TrainingPrompt.of([*named, *company], rng, self.encoder), active)

    def _listed(self, rng: random.Random) -> Concept:
        return rng.choice(self.frozen if self.frozen and rng.random() < 0.3 else self.learners)

    def _bystander(self, rng: random.Random, active: Sequence[Concept]) -> Subject:
        listed, chance = rng.choice([*self.learners, *self.frozen]), rng.random()
        if chance < 0.3 and not any(listed.name in c.path or c.name in listed.path for c in active):
            return listed
        return rng.choice(common_nouns() if chance > 0.9 else self.bystanders)
