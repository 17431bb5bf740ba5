"""The `paper` and `composed` recipes: gradient descent on a group of adapters at once."""

import io
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict

import torch
from accelerate import Accelerator
from accelerate.utils import AutocastKwargs
from torch import Tensor

from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora
from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import NotStored
from dyme_training.recipes.batch import LEVELS, TrainingBatch
from dyme_training.recipes.sampler import PromptSampler
from dyme_training.recipes.stack import AdapterStack
from dyme_training.settings import TrainingFailed, TrainSettings

CHECKPOINT_FORMAT = 1
CHECKPOINT_SECONDS = 20.0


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
        scaled = model.dtype == torch.float16 and model.device.type == "cuda"
        self.accelerator = Accelerator(
            cpu=model.device.type == "cpu",
            mixed_precision="fp16" if scaled else "no",
            kwargs_handlers=[AutocastKwargs(enabled=False)],
        )

    def __call__(
        self,
        sampler: PromptSampler,
        starts: Sequence[Lora],
        frozen: Sequence[Lora],
        retained: Tensor | None,
        report: Callable[[float], None],
    ) -> list[Lora]:
        """Trains the sampler's learners from `starts`, beside the `frozen` adapters.

        `retained` is the Gram matrix of the text states that steps should keep clear of.
        """
        settings, accelerator = self.settings, self.accelerator
        learners = [self._completed(s, c.id) for s, c in zip(starts, sampler.learners, strict=True)]
        group = AdapterStack(
            self.model, learners, frozen, None if retained is None else _clear_of(retained)
        )
        optimizer = torch.optim.Adam(group.parameters(), settings.rate, (0.9, 0.99), eps=1e-12)
        key = self._checkpoint_key(sampler, group)
        first_step, saved = self._resume(key, group, optimizer), time.monotonic()
        stack, optimizer = accelerator.prepare(group, optimizer)
        numbers = {c.id: number for number, c in enumerate([*sampler.learners, *sampler.frozen])}
        example = sampler.paper if settings.recipe == "paper" else sampler.composed

        for step in range(first_step, settings.steps):
            if step % LEVELS == 0:
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._save(key, step, group, optimizer)
                    saved = time.monotonic()
                rng = random.Random(f"{settings.seed} {accelerator.process_index} {step}")
                examples = [example(rng) for _ in range(batch_size(self.model, settings))]
                batch = TrainingBatch(self.model, examples, numbers, settings, rng)
            adapters = stack()
            loss = batch.reconstruction(adapters, step % LEVELS) + batch.orthogonality(adapters)
            if not accelerator.reduce(loss.detach()).isfinite():
                self._forget(key)
                first = sampler.learners[0].name
                raise TrainingFailed(
                    f'The loss became NaN at step {step + 1}, training "{first}" '
                    "and its group, so none of them is published. Lower --rate, or use "
                    "--dtype float32."
                )
            optimizer.zero_grad()
            accelerator.backward(loss)
            warm, cool = (step + 1) / 8, 2 * (1 - step / settings.steps)
            optimizer.param_groups[0]["lr"] = settings.rate * min(warm, 1, cool)
            optimizer.step()
            report((step + 1) / settings.steps)
        accelerator.clear()
        self._forget(key)
        return group.learned()

    def _completed(self, start: Lora, concept: str) -> Lora:
        """Adds the layers that `start` leaves alone, with no effect yet, as a LoRA begins."""
        seed = random.Random(f"{self.settings.seed} {concept}").getrandbits(63)
        generator, rank, lora = torch.Generator().manual_seed(seed), self.settings.rank, {}
        for path in self.model.cross_attention_layers(self.settings.projections):
            outputs, inputs = self.model.layers[path].weight.shape
            down = (
                torch.randn(rank, inputs, generator=generator).to(self.model.device) / inputs**0.5
            )
            lora[path] = start.get(path, Delta(down, down.new_zeros(outputs, rank)))
        return lora

    def _checkpoint_key(self, sampler: PromptSampler, group: AdapterStack) -> str:
        """Factors are padded to the widest frozen adapter's rank, so their shapes count too."""
        learners, shapes = [*map(asdict, sampler.learners)], [p.shape for p in group.parameters()]
        run = [self.model.facts.fingerprint, asdict(self.settings), learners, shapes]
        return f"{CHECKPOINT_FORMAT}-{digest_of(canonical_json(run).encode())}.pt"

    def _save(
        self, key: str, step: int, group: AdapterStack, optimizer: torch.optim.Optimizer
    ) -> None:
        if self.checkpoints and self.accelerator.is_main_process:
            file = io.BytesIO()
            torch.save((step, group.state_dict(), optimizer.state_dict()), file)
            self.checkpoints.put(key, file.getvalue())

    def _resume(self, key: str, group: AdapterStack, optimizer: torch.optim.Optimizer) -> int:
        if not self.checkpoints:
            return 0
        try:
            data = self.checkpoints.get(key)
        except NotStored:
            return 0
        try:
            step, weights, moments = torch.load(io.BytesIO(data), "cpu", weights_only=True)
        except Exception:  # a damaged file raises a dozen kinds, and costs only this group's start
            return 0
        group.load_state_dict(weights)
        optimizer.load_state_dict(moments)
        return step

    def _forget(self, key: str) -> None:
        if self.checkpoints and self.accelerator.is_main_process:
            with suppress(NotStored):
                self.checkpoints.delete(key)


def _clear_of(gram: Tensor) -> Tensor:
    """Shrinks each direction by how much the retained text uses it."""
    energies, axes = torch.linalg.eigh(gram)
    return ((axes * (2 / (1 + energies / energies.median())).sqrt()) @ axes.T).float()
