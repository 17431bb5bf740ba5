"""The losses on one training batch, along a short trajectory that the adapted model denoises."""

import copy
import random
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from dyme.concepts.concept import Concept
from dyme.erasure.composition import Branch, compose
from dyme.models.family import ModelFamily
from dyme.models.lora import Lora
from dyme.models.text import Text
from dyme_training.losses import input_agnostic, input_aware, up_projection_overlap
from dyme_training.recipes.sampler import TrainingExample
from dyme_training.recipes.stack import for_rows, pick
from dyme_training.settings import TrainSettings
from dyme_training.shifts import blocks_of, output_shift, sampled, value_map

LEVELS = 4
"""The noise levels that each batch is denoised through. Each gives one optimiser update."""
MIN_BRANCHES = 2
"""The fewest sets that `additive` trains in. The recipe's figures were measured with two."""
TRAINED_SHARE = 0.75
"""The share of the schedule that is trained on, from the noisy end, where subjects are decided."""

Noisy = tuple[Tensor, Tensor]
"""A batch's noisy latents, and their timesteps."""
Pair = tuple[int, int]
"""The indices of two adapters."""


def denoised(
    model: ModelFamily, latents: Tensor, times: Tensor, velocity: Tensor, later: Tensor
) -> Tensor:
    """Takes a DDIM step from the noise levels `times` to `later`, whatever the model's sampler."""
    (signal, noise), (next_signal, next_noise) = model.mix(times), model.mix(later)
    clean, rest = signal * latents - noise * velocity, noise * latents + signal * velocity
    return (next_signal * clean + next_noise * rest) / (signal**2 + noise**2)


class TrainingBatch:
    """The latents and text of some examples, and the losses on them at each noise level.

    `numbers` maps each concept's id to the index of its adapter in the stacked LoRAs.
    """

    def __init__(
        self,
        model: ModelFamily,
        examples: Sequence[TrainingExample],
        numbers: Mapping[str, int],
        settings: TrainSettings,
        rng: random.Random,
    ) -> None:
        self.model, self.settings, self.numbers = model, settings, numbers
        self.examples, self._whole = examples, len(examples)
        self.asked = model.text.encode([prompt.text() for prompt, _ in examples])
        self.wanted = model.text.encode([prompt.text(active) for prompt, active in examples])
        size = model.facts.width, model.facts.height
        noise = torch.cat([model.noise(rng.getrandbits(63), *size) for _ in examples])
        self.latents = torch.stack([noise] * (LEVELS + 1))  # [level, example, channel, y, x]
        depth = torch.tensor([[k + rng.random() for _ in examples] for k in range(LEVELS + 1)])
        self.times = model.times(TRAINED_SHARE * depth / LEVELS)
        self.seen: dict[str, Tensor] = {}
        self._pairs: list[list[list[Pair]]] = [[[] for _ in range(LEVELS)] for _ in examples]
        """The pairs of adapters that are compared, by example and then by noise level."""
        if len(numbers) > 1 and (settings.aware or settings.agnostic):
            for level in range(LEVELS):
                for row in rng.choices(range(len(examples)), k=settings.pairs):
                    self._pairs[row][level].append(self._pair(examples[row].active, rng))

    def split(self, size: int) -> Iterator["TrainingBatch"]:
        """Give micro-batches whose losses add up to this batch's. They share its latents."""
        for first in range(0, len(self.examples), size):
            part, own = copy.copy(self), slice(first, first + size)
            part.examples, part._pairs, part.seen = self.examples[own], self._pairs[own], {}
            part.asked, part.wanted = self.asked[own], self.wanted[own]
            part.latents, part.times = self.latents[:, own], self.times[:, own]
            yield part

    def reconstruction(self, adapters: Lora, level: int) -> Tensor:
        """The MSE from the frozen model's prediction for the prompt without the erased concepts.

        It also writes the next noise level's latents.
        """
        now, everyone = (self.latents[level], self.times[level]), list(range(len(self.examples)))
        target = self._predict(self.wanted, everyone, now, {}, self.seen)
        self.seen = {block: sampled(image).clone() for block, image in self.seen.items()}
        composition = self.settings.composition
        branches = max(MIN_BRANCHES, self.settings.engine.max_branches)
        rows = [
            (at, branch)
            for at, (_, active) in enumerate(self.examples)
            for branch in compose(composition, [c.id for c in active], branches, level).conditional
        ]
        # The bare rows go apart, as they need no gradient.
        composed = self._weighted([row for row in rows if not row[1].adapters], {}, now)
        adapted, most = [row for row in rows if row[1].adapters], 2 * len(self.examples)
        # Under `average`, an example has a row for each adapter. Those beyond `most` keep nothing.
        for first in range(most, len(adapted), most):
            part = adapted[first : first + most]
            composed += checkpoint(self._weighted, part, adapters, now, use_reentrant=False)
        composed += self._weighted(adapted[:most], adapters, now)
        later = self.times[level + 1]
        self.latents[level + 1] = denoised(self.model, *now, composed.detach(), later)
        return self._squared_error(composed, target)

    @torch.no_grad()
    def unerased(self, level: int) -> float:
        """The reconstruction loss with no adapters."""
        now, everyone = (self.latents[level], self.times[level]), list(range(len(self.examples)))
        bare, target = (
            self._predict(text, everyone, now, {}) for text in (self.asked, self.wanted)
        )
        return self._squared_error(bare, target).item()

    def orthogonality(self, adapters: Lora, level: int) -> Tensor:
        """The weighted sum of both orthogonality losses on random pairs, averaged over blocks."""
        total, blocks = torch.zeros((), device=self.model.device), blocks_of(self.model)
        rows = [row for row, own in enumerate(self._pairs) for _ in own[level]]
        if not rows:
            return total
        pairs = torch.tensor([pair for own in self._pairs for pair in own[level]])
        for block in blocks:
            own = {p: delta for p, delta in adapters.items() if f"{p}.".startswith(f"{block}.")}
            # Computed again in the backward pass: SDXL's 70 blocks would keep 11 GB.
            total += checkpoint(self._overlap, block, own, pairs, rows, use_reentrant=False)
        return total / len(blocks) * (len(rows) / self.settings.pairs)

    def _squared_error(self, predicted: Tensor, target: Tensor) -> Tensor:
        """These examples' part of the MSE over the whole batch."""
        return functional.mse_loss(predicted, target) * (len(self.examples) / self._whole)

    def _overlap(self, block: str, adapters: Lora, pairs: Tensor, rows: list[int]) -> Tensor:
        """One block's orthogonality loss, for `pairs` of adapters on the examples at `rows`."""
        settings, model, terms = self.settings, self.model, []
        first, second = pick(adapters, pairs[:, 0]), pick(adapters, pairs[:, 1])
        if settings.aware:
            inputs = self.seen[block][rows] if self.seen else None, self.asked.states[rows]
            shifts = (output_shift(model, block, *inputs, each) for each in (first, second))
            terms.append(settings.aware * input_aware(*shifts).mean())
        if settings.pbo:
            overlaps = [up_projection_overlap(first[path], second[path]) for path in adapters]
            terms.append(settings.agnostic * torch.stack(overlaps).mean())
        elif settings.agnostic:
            maps = (value_map(model, block, each) for each in (first, second))
            terms.append(settings.agnostic * input_agnostic(*maps).mean())
        return torch.stack(terms).sum()

    def _pair(self, active: Sequence[Concept], rng: random.Random) -> Pair:
        """Pick two adapters' indices: an example's first, and another, active with it if any is."""
        first, *others = (self.numbers[concept.id] for concept in active)
        return first, rng.choice(others or [n for n in self.numbers.values() if n != first])

    def _weighted(self, rows: list[tuple[int, Branch]], adapters: Lora, now: Noisy) -> Tensor:
        """Sum each example's weighted predictions. `rows` are (example, set of adapters) pairs."""
        total = torch.zeros_like(now[0])
        if not rows:
            return total
        owners = [at for at, _ in rows]
        sets = [[self.numbers[id] for id in branch.adapters] for _, branch in rows]
        weights = total.new_tensor([branch.weight for _, branch in rows]).view(-1, 1, 1, 1)
        predicted = self._predict(self.asked, owners, now, for_rows(adapters, sets))
        return total.index_add(0, torch.tensor(owners, device=total.device), weights * predicted)

    def _predict(
        self,
        text: Text,
        rows: list[int],
        now: Noisy,
        lora: Lora,
        seen: dict[str, Tensor] | None = None,
    ) -> Tensor:
        """The velocity that the model predicts for the examples at `rows`."""
        model, (latents, times) = self.model, (part[rows] for part in now)
        output = model.predict(latents, times, model.condition(text[rows], lora, seen))
        return model.velocity(output, latents, times)
