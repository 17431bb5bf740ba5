"""ESD (Gandikota et al., 2023): fine-tunes the U-Net away from all the concepts to erase."""

import copy
import random
from typing import Any

import torch
from torch import Tensor

from dyme.engine.engine import Engine
from dyme.models.checkpoint import read_pipeline
from dyme.models.family import ModelFamily
from dyme.models.loading import supported_pipeline
from dyme_training.evaluation.baselines.context import BaselineContext, prompts
from dyme_training.evaluation.baselines.trajectory import Trajectory
from dyme_training.evaluation.baselines.tuning import Esd
from dyme_training.evaluation.methods import EngineFactory, Eraser, static
from dyme_training.evaluation.trials import EvalScope

NEVER_TUNED = ("time_embedding.", "conv_out.", "conv_norm_out.")


def esd(context: BaselineContext, settings: Esd, scope: EvalScope) -> Eraser:
    """Make the ESD method for the concepts of `scope`. Its U-Net is fine-tuned on first use."""
    key = context.key("esd", settings.model_dump(), scope.label)

    def engine() -> Engine:
        if (weights := context.tensors(key)) is None:
            context.keep_tensors(key, weights := _train(context, settings, scope))
        model, pipeline = context.model, _pipeline(context.model)
        pipeline.unet.load_state_dict(weights, strict=False)
        return Engine(type(model)(pipeline, model.facts), context.store)

    return static(EngineFactory(key, engine))


def _pipeline(model: ModelFamily) -> Any:
    """A second copy of the model's checkpoint, whose weights may be changed."""
    source = model.facts.name
    return read_pipeline(source, supported_pipeline(source), model.dtype).to(model.device)


def _train(context: BaselineContext, settings: Esd, scope: EvalScope) -> dict[str, Tensor]:
    """Fine-tunes a copy of the U-Net, and gives the weights that changed."""
    frozen = context.float32
    learner = copy.copy(frozen)
    learner.denoiser = _pipeline(frozen).unet.requires_grad_(False)
    crossing = tuple(f"{block}." for block in frozen.cross_attention)
    tuned = {
        name: weight.requires_grad_()
        for name, weight in learner.denoiser.named_parameters()
        if name.startswith(crossing) == (settings.layers == "x")
        and not name.startswith(NEVER_TUNED)
    }
    optimizer = torch.optim.Adam(tuned.values(), settings.rate)
    rng = random.Random(f"{context.seed} {scope.label}")
    updates = settings.updates + settings.more_per_concept * len(scope.concepts)
    for update in range(updates):
        if update % settings.levels == 0:
            context.report(f"training on {scope.label}, {update}/{updates}")
            concepts = rng.choices(scope.concepts, k=settings.batch)
            asked = [rng.choice(prompts(concept, settings)) for concept in concepts]
            path = Trajectory(frozen, asked, [rng.getrandbits(63) for _ in asked], settings)
        output = learner.predict(path.latents, path.times, learner.condition(path.text, {}))
        optimizer.zero_grad()
        path.step(output).mean().backward()
        optimizer.step()
    return dict(tuned)
