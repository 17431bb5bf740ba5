"""Training on small random models that are shaped and sampled as published checkpoints are."""

import random

import pytest
import torch

from dyme.concepts.concept import Concept
from dyme.models.lora import stacked
from dyme_training.recipes.batch import TrainingBatch
from dyme_training.recipes.gradient import GradientTrainer
from dyme_training.recipes.instant import instant
from dyme_training.recipes.regression import Regression, ridge
from dyme_training.recipes.retain import gram
from dyme_training.recipes.sampler import PromptSampler
from dyme_training.recipes.stack import AdapterStack
from dyme_training.settings import TrainSettings

SIMBA, NALA = CONCEPTS = [Concept(("Simba",)), Concept(("Nala",))]
TURBO = {"scheduler": "EulerAncestralDiscreteScheduler", "guidance": 0.0}
LCM = {"scheduler": "LCMScheduler", "guidance": 8.0, "time_cond_proj_dim": 8}
FRAME = 6 * 8
"""The columns after the pooled vector, which hold the picture's size."""


@pytest.fixture(scope="module")
def solved(small_model):
    return instant(small_model(), CONCEPTS, CONCEPTS, rank=8)


def batch_of(model, settings, concepts=CONCEPTS, seed=1):
    sampler, rng = PromptSampler(concepts, [], ["owl"], model.text), random.Random(seed)
    examples = [sampler.composed(rng) for _ in range(settings.batch)]
    return TrainingBatch(model, examples, {c.id: n for n, c in enumerate(concepts)}, settings, rng)


def test_instant_moves_a_names_pooled_vector_towards_its_stand_ins(small_model, solved):
    model = small_model()
    layer, delta = model.layers[model.pooled_layer], solved.loras[0][model.pooled_layer]

    def inputs(subject):
        prompts = [f"{opening}{subject}" for opening in ("", "a photo of ", "a drawing of ")]
        return torch.nn.functional.pad(model.text.encode(prompts).pooled, (0, FRAME))

    named, gap = inputs("Simba"), layer(inputs("a figure")) - layer(inputs("Simba"))
    # A random encoder of 32 numbers cannot tell a name from all else, so not all of it goes.
    assert (gap - delta(named)).norm() < 0.8 * gap.norm()
    assert delta(inputs("a cow")).norm() < 0.7 * delta(named).norm()
    assert not delta.down[:, -FRAME:].any()


@pytest.mark.parametrize("kind", [TURBO, LCM, {"prediction": "v_prediction"}])
def test_composed_lowers_its_loss_and_edits_the_pooled_layer(small_model, solved, kind):
    model, start = small_model(**kind), solved.loras[0]
    sampler = PromptSampler([SIMBA], [], ["owl"], model.text)
    trainer = GradientTrainer(model, TrainSettings(steps=4, batch=8, rate=0.05), None)
    (learned,) = trainer(sampler, [start], [], solved.bases, lambda done: None)

    @torch.no_grad()
    def loss(lora):
        batch = batch_of(model, TrainSettings(batch=8), [SIMBA], seed="0 0 0")
        return batch.reconstruction(stacked([lora, {}]), 0)

    assert loss(learned) < loss(start)
    before, after = (lora[model.pooled_layer].down for lora in (start, learned))
    assert not after.allclose(before)
    assert not after[:, -FRAME:].any()


def saved_bytes(loss):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: sizes.append(t.nbytes) or t, lambda t: t
    ):
        loss()
    return sum(sizes)


def test_what_orthogonality_keeps_for_the_backward_pass_does_not_grow_with_the_pairs(
    small_model, solved
):
    model, kept = small_model(), {}
    adapters = AdapterStack(model, solved.loras, [], {})()
    for pairs in (1, 50):
        batch = batch_of(model, TrainSettings(batch=2, pairs=pairs))
        batch.reconstruction(adapters, 0)
        kept[pairs] = saved_bytes(lambda batch=batch: batch.orthogonality(adapters, 0))
    assert kept[50] - kept[1] <= 50 * 16 * len(model.cross_attention), "but for their numbers"


def test_rows_that_are_computed_again_give_the_gradient_of_rows_that_are_kept(
    small_model, solved, monkeypatch
):
    model, gradients, again = small_model(), [], []
    concepts = [Concept((f"Name{number}",)) for number in range(12)]

    def kept(function, *arguments, **options):
        again.append(function)
        return function(*arguments)

    for _ in range(2):
        stack = AdapterStack(model, solved.loras * 6, [], {})
        batch = batch_of(model, TrainSettings(composition="average", batch=3), concepts)
        batch.reconstruction(stack(), 0).backward()
        gradients.append(torch.cat([each.grad.flatten() for each in stack.parameters()]))
        monkeypatch.setattr("dyme_training.recipes.batch.checkpoint", kept)
    assert again
    assert gradients[0].any()
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-9)


def test_a_huge_start_token_does_not_weaken_the_edit():
    """In the layer that SDXL reads, CLIP's start token is far larger than any other."""
    generator = torch.Generator().manual_seed(0)
    words, name, wanted = (torch.randn(n, 32, generator=generator) for n in (200, 1, 1))
    start = torch.eye(32)[:1]

    def shift(size):
        retained = gram(words) / len(words) + gram(size * start)
        edit = Regression(name, wanted).solve(retained + ridge(retained, [torch.eye(32)]), rank=1)
        return float((edit(name) * wanted).sum() / wanted.square().sum())

    assert shift(1) > 0.9 and shift(3000) == pytest.approx(shift(1), abs=0.01)
