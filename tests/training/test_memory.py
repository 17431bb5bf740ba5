"""Training on a device with little free memory."""

import gc
import weakref

import pytest
import torch

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.models.memory import BatchLimit
from dyme.models.options import LoadOptions
from dyme_training import offline, processes
from dyme_training.recipes.fitting import within_memory
from dyme_training.recipes.gradient import GradientTrainer
from dyme_training.recipes.instant import instant
from dyme_training.recipes.sampler import PromptSampler
from dyme_training.settings import DoesNotFit, TrainSettings

CONCEPTS = [Concept((name,)) for name in ("Rufo Brightmane", "Tika Brightmane", "Brundo")]


def limit_backward(monkeypatch, fits):
    """Run out of memory after each backward pass whose number does not `fit`. Gives the passes."""
    backward, passes = torch.Tensor.backward, []

    def limited(loss):
        backward(loss)
        passes.append(weakref.ref(loss))
        if not fits(len(passes)):
            raise torch.OutOfMemoryError

    monkeypatch.setattr(torch.Tensor, "backward", limited)
    return passes


def test_a_halved_batch_learns_the_same_adapters(model, monkeypatch):
    solved = instant(model, CONCEPTS, CONCEPTS, rank=8)
    sampler = PromptSampler(CONCEPTS[:2], CONCEPTS[2:], ["owl"], model.text)

    def learned(**settings):
        train = GradientTrainer(model, TrainSettings(steps=3, aware=5, pairs=8, **settings), None)
        loras = train(sampler, solved.loras[:2], solved.loras[2:], solved.bases, lambda _: None)
        outputs = model.cross_attention_layers("o")  # They start at zero.
        return torch.cat([(lora[p].up @ lora[p].down).flatten() for lora in loras for p in outputs])

    whole, fewer = learned(batch=5), learned(batch=2)
    # The second update fails whole, and the third after one of its parts of 2, 2 and 1.
    passes = limit_backward(monkeypatch, lambda number: number not in (2, 7))
    halved = learned(batch=5)
    assert len(passes) == 1 + (1 + 3) + (2 + 5)
    assert (halved - whole).norm() < 1e-3 * whole.norm()
    assert (fewer - whole).norm() > 0.1 * whole.norm(), "a smaller update learns something else"


def test_a_run_that_cannot_fit_settles_on_instant_once_and_a_later_one_improves_on_it(
    model, store, tmp_path, monkeypatch
):
    def run():
        settings, listed = TrainSettings(steps=1, batch=2), Hierarchy(CONCEPTS)
        summary = offline.train_offline(
            "demo", LoadOptions(), "none", listed, store, settings, tmp_path, False, report, bytes
        )
        entries = store.offered(model.facts.fingerprint).entries
        assert not (summary.blocked or summary.failed)
        return [entries[c.id].recipe for c in CONCEPTS], len(summary.attempts), summary.warning

    def report(progress):
        assert not any(loss() for loss in passes), "a failed pass's tensors are freed at once"

    monkeypatch.setattr(offline, "load_model", lambda *_: model)
    passes = limit_backward(monkeypatch, lambda number: number not in (2, 3, 4, 5))
    gc.disable()
    try:
        *made, warning = run()
    finally:
        gc.enable()
    assert (made, len(passes)) == ([["composed", "instant", "instant"], 3], 3)
    assert "composed recipe ran out of memory" in warning
    assert run() == (["composed", "instant", "instant"], 0, warning)
    assert run() == (["composed"] * 3, 2, "")


def test_a_process_halves_and_gives_up_with_another_that_ran_out(monkeypatch):
    monkeypatch.setattr(processes, "gathered", lambda fitted: [fitted, False])
    sizes = []
    with pytest.raises(DoesNotFit):
        within_memory(sizes.append, BatchLimit(4))
    assert sizes == [4, 2, 1]


def test_another_error_is_not_taken_for_want_of_memory():
    with pytest.raises(RuntimeError, match="size"):
        within_memory(lambda size: torch.ones(size) @ torch.ones(3), BatchLimit(4))
