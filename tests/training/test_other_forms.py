"""A quantised model takes over the adapters of its checkpoint's other forms, once they pass."""

from dataclasses import replace

import pytest

from dyme.bank import open_bank
from dyme.engine.engine import Engine
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme_adapters.adapter import Adapter
from dyme_adapters.release import Entry, Release
from dyme_training.other_forms import candidates
from dyme_training.settings import TrainSettings
from dyme_training.trainer import UNVERIFIED, Trainer
from tests.training.test_trainer import RUFO, bundled, train


@pytest.fixture(scope="module")
def fp8():
    return load_model("demo", LoadOptions("float32", "cpu", steps=6, weights="fp8"))


def offer(store, model, scale):
    """Offer the demo's adapter for Rufo, at some strength, for the model in float32."""
    theirs = bundled(model, RUFO.name, scale)
    adapter = Adapter(replace(theirs.manifest, recipe="composed"), theirs.layers)
    entry = Entry(store.put_adapter(adapter), RUFO.name, "composed", UNVERIFIED, RUFO.kind)
    store.offer(Release(model.facts.fingerprint, {RUFO.id: entry}))
    return entry


@pytest.mark.parametrize(("scale", "recipe"), [(1, "composed"), (0, "instant")])
def test_an_adapter_is_taken_over_if_it_passes_and_else_one_is_trained(
    model, fp8, store, judge, monkeypatch, scale, recipe
):
    bank = open_bank(judge, Engine(model, store))  # It is drawn already.
    monkeypatch.setattr("dyme_training.trainer.open_bank", lambda *_: bank)
    offer(store, model, scale)
    trainer = Trainer(fp8, store, judge, TrainSettings("instant", stand_ins=0))
    entry = train(trainer, [RUFO]).entries[RUFO.id]
    assert (entry.recipe, entry.verification.status) == (recipe, "passed")
    assert store.adapter(entry.digest).manifest.fingerprint == fp8.facts.fingerprint


def test_with_no_judge_nothing_is_taken_over_and_gradients_pass_through_fp8(model, fp8, store):
    offer(store, model, 0)
    release = train(Trainer(fp8, store, None, TrainSettings(steps=1, batch=2)), [RUFO])
    assert all(up.any() for _, up in store.adapter(release.entries[RUFO.id].digest).layers.values())


def test_full_weights_take_over_only_from_their_own_fp8_form(model, fp8, store):
    def found():
        return [*candidates(model, store, Release(model.facts.fingerprint), [RUFO], "instant")]

    entry = offer(store, model, 1)
    store.offer(Release("f" * 64, {RUFO.id: entry}))
    assert found() == []
    store.offer(Release(fp8.facts.fingerprint, {RUFO.id: entry}))
    assert found() == [RUFO]


@pytest.mark.parametrize("fine_tune", ["0" * 64, "f" * 64])
def test_fp8_prefers_its_own_checkpoint_to_another_that_fits(model, fp8, store, fine_tune):
    store.offer(Release(fine_tune, {RUFO.id: offer(store, model, 0)}))
    offer(store, model, 1)
    found = candidates(fp8, store, Release(fp8.facts.fingerprint), [RUFO], "instant")
    assert any(up.any() for _, up in found[RUFO].layers.values())
