"""The most memory that `composed` holds at a true shape, counted on the meta device.

    python -m benchmarks.training_memory [sd1 | sd2 | sdxl | sd3 | flux-dev] [--composition C]
                                         [--prompts-a-pass N]

It runs the real trainer for two updates at the model's own size, with the widest examples that
training draws, and adds up every live tensor: weights, activations, gradients and Adam's state.
Attention is counted as a GPU runs it, with no matrix of scores. A GPU's own overhead is left out.
"""

import random
import weakref
from collections.abc import Callable
from typing import Annotated, Any
from unittest import mock

import torch
import typer
from accelerate import init_empty_weights
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.engine.random_weights import family_of, random_pipeline
from benchmarks.engine.shapes import SHAPES
from benchmarks.engine.transformer_shapes import TRANSFORMERS, random_transformer
from dyme.concepts.concept import Concept
from dyme.erasure.composition import Composition
from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora
from dyme_training.prompts import TrainingPrompt
from dyme_training.recipes.gradient import GradientTrainer, batch_size
from dyme_training.recipes.sampler import PromptSampler, TrainingExample
from dyme_training.settings import TrainSettings
from dyme_training.trainer import MOST_FROZEN, SOLVED_TOGETHER

MOST_ACTIVE = 13
GB = 1e9


class LiveBytes(TorchDispatchMode):
    """Adds up the meta tensors that are alive. A number that is read from one is 1."""

    def __init__(self) -> None:
        super().__init__()
        self.now, self.peak, self._known = 0, 0, weakref.WeakSet()

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            return torch.ones((), dtype=args[0].dtype).item()
        result = func(*args, **kwargs or {})
        for tensor in tree_leaves(result):
            if isinstance(tensor, Tensor) and tensor.is_meta:
                self.add(tensor)
        return result

    def add(self, tensor: Tensor) -> None:
        if (storage := tensor.untyped_storage()) not in self._known:
            self._known.add(storage)
            weakref.finalize(storage, self._change, -storage.nbytes())
            self._change(storage.nbytes())

    def _change(self, size: int) -> None:
        self.now += size
        self.peak = max(self.peak, self.now)


class Widest(PromptSampler):
    """Gives every example as many active adapters as any can have."""

    def composed(self, rng: random.Random) -> TrainingExample:
        return TrainingExample(TrainingPrompt(), [*self.learners, *self.frozen][:MOST_ACTIVE])


def gpu_attention(query: Tensor, key: Tensor, value: Tensor, **_: Any) -> Tensor:
    return torch.ops.aten._scaled_dot_product_efficient_attention(query, key, value, None, True)[0]


def half_precision_model(shape: str, live: LiveBytes) -> ModelFamily:
    """In bfloat16, which is float16's size and needs no loss scaling, with a float32 VAE."""
    with init_empty_weights():
        unet = SHAPES.get(shape)
        pipeline = random_pipeline(unet) if unet else random_transformer(TRANSFORMERS[shape])
    with live:
        for name, part in pipeline.components.items():
            if isinstance(part, nn.Module):
                nn.Module.to(part, "meta", torch.float32 if name == "vae" else torch.bfloat16)
                for weight in part.parameters():
                    live.add(weight)
        model = family_of(pipeline, token_limit=256 if shape == "sd3" else 512)
    model.schedulers = model.schedulers_of(pipeline)
    return model


def adapter(model: ModelFamily, projections: str, rank: int) -> Lora:
    lora = {}
    for path in filter(None, [*model.adapted_layers(projections), model.pooled_layer]):
        outputs, inputs = model.layers[path].weight.shape
        lora[path] = Delta(
            *(torch.empty(s, device="meta") for s in [(rank, inputs), (outputs, rank)])
        )
    return lora


def main(
    shape: Annotated[str, typer.Argument()] = "sdxl",
    composition: Composition = "additive",
    prompts_a_pass: int = 4,
) -> None:
    live, settings = LiveBytes(), TrainSettings(composition=composition, steps=2)
    model = half_precision_model(shape, live)
    weights, group = live.now, batch_size(model, settings) // 2
    concepts = [Concept((f"name {number}",)) for number in range(group + MOST_FROZEN)]
    sampler = Widest(concepts[:group], concepts[group:], [], model.text)
    with live, mock.patch("torch.nn.functional.scaled_dot_product_attention", gpu_attention):
        solved = [adapter(model, "v", settings.rank) for _ in range(SOLVED_TOGETHER)]
        frozen = [adapter(model, settings.projections, settings.rank) for _ in sampler.frozen]
        adapters = live.now - weights
        train = GradientTrainer(model, settings, None)
        train.limit.now = prompts_a_pass
        train(sampler, solved[:group], frozen, {}, lambda _: None)
    print(
        f"{shape} under {composition}: a peak of {live.peak / GB:.1f} GB, of which "
        f"{weights / GB:.1f} are the model and {adapters / GB:.1f} other concepts' adapters"
    )


if __name__ == "__main__":
    typer.run(main)
