"""One batch of examples, followed down a few noise levels as the adapters themselves draw it."""

import random
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from dyme.concepts.concept import Concept
from dyme.erasure.composition import compose
from dyme.models.family import ModelFamily
from dyme.models.lora import Lora
from dyme.models.text import Text
from dyme_training.losses import input_agnostic, input_aware, up_projection_overlap
from dyme_training.recipes.sampler import Example
from dyme_training.recipes.stack import for_rows, pick
from dyme_training.settings import TrainSettings
from dyme_training.shifts import output_shift, sampled, value_map

LEVELS = 4
SPAN = 0.75
"""The share of the noise schedule that is trained on, from its noisy end. It decides subjects."""


class TrainingBatch:
    """The latents and text of some examples, and the losses on them at each noise level.

    `numbers` gives each concept's place in the stack.
    """

    def __init__(
        self,
        model: ModelFamily,
        examples: Sequence[Example],
        numbers: Mapping[str, int],
        settings: TrainSettings,
        rng: random.Random,
    ) -> None:
        self.model, self.settings, self.rng, self.numbers = model, settings, rng, numbers
        self.examples = examples
        self.asked = model.text.encode([scene.prompt() for scene, _ in examples])
        self.wanted = model.text.encode([scene.prompt(active) for scene, active in examples])
        size = model.facts.width, model.facts.height
        self.latents = torch.cat([model.noise(rng.getrandbits(63), *size) for _ in examples])
        depth = torch.tensor([[k + rng.random() for _ in examples] for k in range(LEVELS + 1)])
        self.times = ((model.train_steps - 1) * (1 - SPAN * depth / LEVELS)).long().to(model.device)
        self.seen: dict[str, Tensor] = {}

    def reconstruction(self, adapters: Lora, level: int) -> Tensor:
        """The distance to the frozen model on the prompt with the erased concepts replaced."""
        times, everyone = self.times[level], list(range(len(self.examples)))
        target = self._predict(self.wanted, everyone, times, {}, self.seen)
        composition, branches = self.settings.composition, self.settings.engine.max_branches
        rows = [
            (at, branch)
            for at, (_, active) in enumerate(self.examples)
            for branch in compose(composition, [c.id for c in active], branches, level).conditional
        ]
        composed = torch.zeros_like(target)
        # The bare rows go apart, as they need no gradient.
        for part in ([r for r in rows if r[1].adapters], [r for r in rows if not r[1].adapters]):
            if part:
                owners = [at for at, _ in part]
                sets = [[self.numbers[id] for id in branch.adapters] for _, branch in part]
                lora = for_rows(adapters, sets) if sets[0] else {}
                weights = target.new_tensor([branch.weight for _, branch in part]).view(-1, 1, 1, 1)
                predicted = weights * self._predict(self.asked, owners, times, lora)
                composed = composed.index_add(0, times.new_tensor(owners), predicted)
        self._advance(composed.detach(), times, self.times[level + 1])
        return functional.mse_loss(composed, target)

    def orthogonality(self, adapters: Lora) -> Tensor:
        """λ1·aware + λ2·agnostic, over sampled pairs, and averaged over the blocks."""
        settings, model = self.settings, self.model
        total = torch.zeros((), device=model.device)
        if len(self.numbers) < 2 or not (settings.aware or settings.agnostic):
            return total
        rows = self.rng.choices(range(len(self.examples)), k=settings.pairs)
        pairs = torch.tensor([self._pair(self.examples[row].active) for row in rows])
        first, second, text = (
            pick(adapters, pairs[:, 0]),
            pick(adapters, pairs[:, 1]),
            self.asked[rows],
        )
        for block in model.cross_attention:
            if settings.aware:
                image = sampled(self.seen[block])[rows]
                shifts = (
                    output_shift(model, block, image, text.states, a) for a in (first, second)
                )
                total = total + settings.aware * input_aware(*shifts).mean()
            if settings.pbo:
                paths = [path for path in adapters if path.startswith(f"{block}.")]
                overlaps = [up_projection_overlap(first[path], second[path]) for path in paths]
                total = total + settings.agnostic * torch.stack(overlaps).mean()
            elif settings.agnostic:
                maps = (value_map(model, block, a) for a in (first, second))
                total = total + settings.agnostic * input_agnostic(*maps).mean()
        return total / len(model.cross_attention)

    def _pair(self, active: Sequence[Concept]) -> tuple[int, int]:
        """The example's learner, and an adapter that is active with it or else any other."""
        first, *others = (self.numbers[concept.id] for concept in active)
        return first, self.rng.choice(others or [n for n in self.numbers.values() if n != first])

    def _predict(
        self,
        text: Text,
        rows: list[int],
        times: Tensor,
        lora: Lora,
        seen: dict[str, Tensor] | None = None,
    ) -> Tensor:
        """As a velocity, whose errors have the same scale at every noise level and on any model."""
        model, latents = self.model, self.latents[rows]
        output = model.predict(latents, times[rows], model.condition(text[rows], lora, seen))
        return model.velocity(output, latents, times[rows])

    def _advance(self, velocity: Tensor, times: Tensor, later: Tensor) -> None:
        """A DDIM step."""
        (signal, noise), (next_signal, next_noise) = self.model.mix(times), self.model.mix(later)
        clean, rest = (
            signal * self.latents - noise * velocity,
            noise * self.latents + signal * velocity,
        )
        self.latents = next_signal * clean + next_noise * rest
