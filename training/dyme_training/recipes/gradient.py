"""The `paper` and `composed` recipes: gradient descent on a group of adapters at once."""

import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora
from dyme.models.memory import BatchLimit
from dyme_adapters.bucket import Bucket
from dyme_training import processes
from dyme_training.recipes.batch import LEVELS, TrainingBatch
from dyme_training.recipes.checkpoints import Checkpoint, checkpoint_key
from dyme_training.recipes.fitting import within_memory
from dyme_training.recipes.sampler import PromptSampler
from dyme_training.recipes.stack import AdapterStack
from dyme_training.settings import ROUND, TrainingFailed, TrainSettings

MAX_ROUNDS = 6
"""Training stops after this many rounds of updates, even if it has not converged."""
MEASURED_UPDATES = 16
"""The number of updates at the end of each round over which convergence is measured."""
TARGET_RESIDUAL, MIN_PROGRESS = 0.05, 0.15
"""Training stops at this share of the unadapted loss, or if a round gains under MIN_PROGRESS."""


class Convergence:
    """Tracks the residual: the reconstruction loss as a share of that loss with no adapters."""

    def __init__(self) -> None:
        self.residual = math.inf
        self._left, self._unerased = 0.0, 0.0

    def add(self, losses: Iterable[tuple[float, float]]) -> None:
        """Count one update: each process's loss with the adapters, and without."""
        for left, unerased in losses:
            self._left, self._unerased = self._left + left, self._unerased + unerased

    def ends_round(self) -> bool:
        """Close a round, and return whether to stop: the residual is small or has barely fallen."""
        before, self.residual = self.residual, self._left / max(self._unerased, 1e-12)
        self._left, self._unerased = 0.0, 0.0
        return self.residual <= TARGET_RESIDUAL or self.residual > (1 - MIN_PROGRESS) * before


def batch_size(model: ModelFamily, settings: TrainSettings) -> int:
    """The prompts in an update: 4 for Stable Diffusion, and up to 32 for smaller pictures."""
    positions = model.facts.width * model.facts.height // model.decode.scale**2
    return settings.batch or min(32, max(4, 64 * 64 // positions))


class GradientTrainer:
    """Trains a group of adapters with Adam, and resumes a group that was interrupted."""

    def __init__(
        self, model: ModelFamily, settings: TrainSettings, checkpoints: Bucket | None
    ) -> None:
        self.model, self.settings, self.checkpoints = model, settings, checkpoints
        # The frozen model is already in its own dtype, so all that float16 needs is loss scaling.
        self.scaler = torch.GradScaler(model.device.type, enabled=model.dtype == torch.float16)
        self.limit = BatchLimit(batch_size(model, settings))
        """The most prompts in one pass. An update accumulates the gradients of all its passes."""

    def __call__(
        self,
        sampler: PromptSampler,
        starts: Sequence[Lora],
        frozen: Sequence[Lora],
        bases: Mapping[str, Tensor],
        report: Callable[[float], None],
    ) -> list[Lora]:
        """Train an adapter for each of `sampler.learners`, from `starts`, beside `frozen` ones.

        `bases` holds a preconditioner for the down-projection of some layers, by path.
        """
        model, settings, concepts = self.model, self.settings, sampler.learners
        stack = within_memory(
            lambda _: AdapterStack(model, [*map(self._completed, starts, concepts)], frozen, bases)
        )
        optimizer = torch.optim.Adam(stack.parameters(), settings.rate, (0.9, 0.99), eps=1e-12)
        key = checkpoint_key(model, settings, concepts, stack, self.checkpoints)
        checkpoint = Checkpoint(self.checkpoints, key, stack, optimizer)
        numbers = {c.id: number for number, c in enumerate([*concepts, *sampler.frozen])}
        example = sampler.paper if settings.recipe == "paper" else sampler.composed

        def batch_at(step: int, _: int) -> TrainingBatch:
            rng = random.Random(f"{settings.seed} {processes.rank()} {step}")
            examples = [example(rng) for _ in range(batch_size(model, settings))]
            return TrainingBatch(model, examples, numbers, settings, rng)

        length, rounds = (settings.steps, 1) if settings.steps else (ROUND, MAX_ROUNDS)
        convergence = Convergence()
        for step in range(checkpoint.resume(), length * rounds):
            done = step % length + 1  # of this round
            if step % LEVELS == 0:
                checkpoint.save_if_due(step)
                batch = within_memory(partial(batch_at, step))
            measured = rounds > 1 and done > length - MEASURED_UPDATES
            backward = partial(self._backward, stack, batch, step % LEVELS, measured)
            loss, reconstruction, unerased = within_memory(backward, self.limit)
            if not all(map(math.isfinite, processes.gathered(loss))):
                checkpoint.delete()
                raise TrainingFailed(
                    f'The loss became NaN at step {step + 1}, training "{concepts[0].name}" and '
                    "its group, so none of them is published. Lower --rate, or use --dtype float32."
                )
            processes.average([each.grad for each in stack.parameters() if each.grad is not None])
            warm, cool = done / 8, 2 * (1 - (done - 1) / length)
            optimizer.param_groups[0]["lr"] = settings.rate * min(warm, 1, cool)
            self.scaler.step(optimizer)
            self.scaler.update()
            report(done / length if rounds == 1 else 1 - 0.5 ** ((step + 1) / length))
            if measured:
                convergence.add(processes.gathered((reconstruction, unerased)))
                if done == length and convergence.ends_round():
                    break
        checkpoint.delete()
        return stack.learned()

    def _backward(
        self, stack: AdapterStack, batch: TrainingBatch, level: int, measured: bool, size: int
    ) -> list[float]:
        """Compute one update's scaled gradients, `size` prompts at a time.

        Return the total loss, the reconstruction loss and, if `measured`, that with no adapters.
        """
        stack.zero_grad()
        losses = []
        for part in batch.split(size):
            unerased, adapters = part.unerased(level) if measured else 0, stack()
            reconstruction = part.reconstruction(adapters, level)
            loss = reconstruction + part.orthogonality(adapters, level)
            self.scaler.scale(loss).backward()
            losses.append((loss.item(), reconstruction.item(), unerased))
            del adapters  # or the next pass would start with two copies
        return [sum(each) for each in zip(*losses, strict=True)]

    def _completed(self, start: Lora, concept: Concept) -> Lora:
        """Add a zero-initialised LoRA for each adapted layer that `start` does not have."""
        seed = random.Random(f"{self.settings.seed} {concept.id}").getrandbits(63)
        generator, rank, fresh = torch.Generator().manual_seed(seed), self.settings.rank, {}
        for path in self.model.adapted_layers(self.settings.projections):
            outputs, inputs = self.model.layers[path].weight.shape
            down = torch.randn(rank, inputs, generator=generator).to(self.model.device)
            fresh[path] = Delta(down / inputs**0.5, down.new_zeros(outputs, rank))
        return fresh | dict(start)
