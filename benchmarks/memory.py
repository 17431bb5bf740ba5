"""The GPU memory that each family needs at its true shape and size, counted on the meta device.

    python -m benchmarks.memory [sd1 | sd2 | sdxl | sd3 | flux-dev] [--weights fp8] [--card GB]

It loads the model as a server does on a card of that size, beside the default judge and a full
adapter cache, and gives the peak of each stage from an upload to an erased picture. Verification
draws, decodes and judges, as serving does. Tensors are counted as in `benchmarks.training_memory`.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any
from unittest import mock

import open_clip
import torch
import torch.fx.experimental._config
import typer
from accelerate import init_empty_weights
from torch import nn

from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import SHAPES
from benchmarks.engine.transformer_shapes import TRANSFORMERS, random_transformer
from benchmarks.training_memory import GB, LiveBytes, Widest, adapter, gpu_attention
from dyme.concepts.concept import Concept
from dyme.detection.encoder import BATCH
from dyme.detection.results import DEFAULT_JUDGE
from dyme.engine.cache import default_limit
from dyme.engine.scheduler import GPU_POSITIONS
from dyme.models.conditioning import RowBatch
from dyme.models.family import ModelFamily
from dyme.models.loading import FAMILIES, borrow_model
from dyme.models.options import LoadOptions, Weights
from dyme_training.recipes.gradient import GradientTrainer, batch_size
from dyme_training.recipes.instant import instant
from dyme_training.settings import TrainSettings
from dyme_training.trainer import MOST_FROZEN

META = torch.device("meta")


class Card(LiveBytes):
    """Counts the meta device as a GPU. What is copied from it to the CPU is all ones."""

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        to_cpu = func is torch.ops.aten._to_copy.default and str(options.get("device")) == "cpu"
        if to_cpu and args[0].is_meta:
            return torch.ones((), dtype=options.get("dtype", args[0].dtype)).expand(args[0].shape)
        return super().__torch_dispatch__(func, types, args, kwargs)


def unwritten(shape: str) -> Any:
    """A pipeline on the CPU whose 16-bit weights are never touched, and so take no memory."""
    with init_empty_weights():
        unet = SHAPES.get(shape)
        pipeline = random_pipeline(unet) if unet else random_transformer(TRANSFORMERS[shape])
    half = getattr(torch, FAMILIES[type(pipeline).__name__].half)
    for part in pipeline.components.values():
        if isinstance(part, nn.Module):
            nn.Module.to(part, "meta", half).to_empty(device="cpu")
    return pipeline


def loaded(pipeline: Any, weights: Weights, card: float) -> ModelFamily:
    """Load a pipeline onto the meta device, as if that were a GPU with `card` GB."""
    half = FAMILIES[type(pipeline).__name__].half
    with (
        mock.patch("dyme.models.loading.choose_device", return_value=META),
        mock.patch("dyme.models.loading.fingerprint", return_value=""),
        mock.patch("dyme.models.placement.free_bytes", return_value=card * GB),
    ):
        return borrow_model(pipeline, LoadOptions(half, "cuda", weights=weights))


@torch.no_grad()
def serve(model: ModelFamily, judge: Any, rows: int) -> None:
    """Full and shallow steps of a `fast` batch, then one picture decoded and judged."""
    latents = model.noise(0, model.facts.width, model.facts.height)
    batch = RowBatch.of([model.row(model.text.encode(["a zebra"]), 1)] * rows)
    inputs = latents.repeat(rows, 1, 1, 1), latents.new_ones(rows), model.bind(batch)
    kept = [model.full_pass(*inputs).features for _ in range(3)]  # A forecast holds two.
    model.shallow_pass(*inputs, kept.pop())
    model.decode.vae.decode(latents.to(model.decode.vae.dtype))
    judge.encode_image(torch.empty(BATCH, 3, *judge.visual.image_size, device=META))


def compose(model: ModelFamily, prompts_a_pass: int | None) -> None:
    """Two updates of `composed`, with the widest examples that it draws."""
    settings = TrainSettings(steps=2)
    group = max(1, batch_size(model, settings) // 2)
    concepts = [Concept((f"name {number}",)) for number in range(group + MOST_FROZEN)]
    sampler = Widest(concepts[:group], concepts[group:], [], model.text)
    starts = [adapter(model, "v", settings.rank) for _ in sampler.learners]
    frozen = [adapter(model, settings.projections, settings.rank) for _ in sampler.frozen]
    train = GradientTrainer(model, settings, None)
    train.scaler = torch.GradScaler(enabled=False)  # It reads values.
    train.limit.now = prompts_a_pass or train.limit.now
    train(sampler, starts, frozen, {}, lambda _: None)


def main(
    shape: Annotated[str, typer.Argument()] = "flux-dev",
    weights: Weights = "auto",
    card: float = math.inf,
) -> None:
    pipeline, live, simba = unwritten(shape), Card(), Concept(("Simba",))
    with init_empty_weights():
        judge = open_clip.create_model(DEFAULT_JUDGE.rpartition("/")[2], device=META)
    torch.fx.experimental._config.meta_nonzero_assume_all_nonzero = True
    with live, mock.patch("torch.nn.functional.scaled_dot_product_attention", gpu_attention):
        model = loaded(pipeline, weights, card)
        print(f"the model {live.now / GB:.1f} GB, and {live.peak / GB:.1f} while it loads")
        cache = torch.empty(default_limit(model), dtype=torch.uint8, device=META)
        for each in (*judge.parameters(), cache):
            live.add(each)
        rows = GPU_POSITIONS * model.decode.scale**2 // (model.facts.width * model.facts.height)
        stages: dict[str, Callable[[], object]] = {
            "serving 2 rows": lambda: serve(model, judge, 2),
            "instant": lambda: instant(model, [simba], [simba], TrainSettings.rank),
            f"then verifying or serving {rows} rows": lambda: serve(model, judge, rows),
            "composed": lambda: compose(model, None),
            "composed, one prompt a pass": lambda: compose(model, 1),
        }
        for stage, run in stages.items():
            live.peak = live.now
            run()
            print(f"{stage} {live.peak / GB:.1f} GB", flush=True)


if __name__ == "__main__":
    typer.run(main)
