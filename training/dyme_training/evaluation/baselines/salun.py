"""SalUn (Fan et al., 2024): relabels each concept as another, in the most salient weights alone.

A weight is salient if the denoising loss on the concepts' pictures has a large gradient there.
"""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from dyme.concepts.concept import Concept
from dyme.concepts.nouns import common_nouns
from dyme.models.family import ModelFamily
from dyme_training.evaluation.baselines.context import BaselineContext, other_words
from dyme_training.evaluation.baselines.examples import Caption, Examples, captions
from dyme_training.evaluation.baselines.finetuning import Weights, minimise, trainable
from dyme_training.evaluation.baselines.tuning import SalUn
from dyme_training.evaluation.trials import EvalScope


def salun(
    context: BaselineContext, settings: SalUn, scope: EvalScope, spared: Sequence[Concept]
) -> Weights:
    rng = random.Random(f"{context.seed} {scope.label}")
    others = other_words([*(c.name for c in spared), *common_nouns()[: settings.nouns]], scope)
    relabelled = (captions(c, settings, rng.choice(others)) for c in scope.concepts)
    forgotten = Examples(context, [caption for own in relabelled for caption in own])
    rng.shuffle(others)
    names = (others[at % len(others)] for at in range(settings.retained))
    retained = Examples(context, [Caption(rng.choice(settings.prompts), name) for name in names])
    learner, tuned = trainable(context.float32, settings.layers)
    _freeze_all_but_salient(learner, tuned, forgotten, settings)

    def loss() -> Tensor:
        batch, kept = forgotten.batch(settings.batch), retained.batch(settings.batch)
        with torch.no_grad():
            other = forgotten.predict(learner, batch, swapped=True)
        forgetting = mse_loss(forgotten.predict(learner, batch), other)
        return forgetting + settings.retain * mse_loss(retained.predict(learner, kept), kept.target)

    updates = settings.updates_for(len(scope.concepts))
    minimise(context, scope.label, loss, tuned.values(), settings.rate, updates)
    return tuned


def _freeze_all_but_salient(
    learner: ModelFamily, tuned: Weights, forgotten: Examples, settings: SalUn
) -> None:
    """Sum the loss's gradient over an epoch, and mask later gradients where it is small."""
    for _ in range(0, len(forgotten.captions), settings.batch):
        batch = forgotten.batch(settings.batch)
        mse_loss(forgotten.predict(learner, batch), batch.target).backward()
    sizes = {weight: weight.grad.abs() for weight in tuned.values() if weight.grad is not None}
    every = torch.cat([size.flatten().cpu() for size in sizes.values()])
    threshold = every.kthvalue(max(1, round((1 - settings.salient) * len(every)))).values.item()
    for weight, size in sizes.items():
        weight.register_hook((size >= threshold).mul)
