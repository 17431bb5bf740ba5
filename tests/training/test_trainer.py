import copy
import shutil
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import pytest

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.detection.detector import Detector
from dyme.engine.loaded import LoadedAdapter
from dyme.engine.scheduler import Scheduler
from dyme_adapters.adapter import Adapter, Factors
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_training.crosstalk import crosstalk
from dyme_training.pending import pending, uncalibrated
from dyme_training.recipes import checkpoints, gradient
from dyme_training.recipes.gradient import Convergence
from dyme_training.settings import TrainingFailed, TrainSettings
from dyme_training.trainer import Trainer
from dyme_training.verification import drawing

RUFO, TIKA, BRUNDO = (Concept((name,)) for name in ("Rufo Brightmane", "Tika Brightmane", "Brundo"))
INSTANT = TrainSettings("instant")
BRIEF = TrainSettings(steps=8, batch=4, pairs=8)


def train(trainer, concepts, release=None):
    hierarchy = Hierarchy(concepts)
    release = release or Release(trainer.model.facts.fingerprint)
    owed = pending(hierarchy, release, trainer.settings, judged=trainer.judge is not None)
    for batch in trainer.train(hierarchy, release, owed):
        release = release.merge(batch)
    return release


def bundled(model, name, scale=1.0):
    """The demo's adapter for `name`, relabelled as an import for a list of its own."""
    store = Store(demo.STORE)
    entries = store.offered(model.facts.fingerprint).entries.values()
    adapter = store.adapter(next(entry.digest for entry in entries if entry.name == name))
    manifest = replace(adapter.manifest, concept=RUFO.id, recipe="imported")
    return Adapter(manifest, {p: Factors(d, u * scale) for p, (d, u) in adapter.layers.items()})


def admit(model, store, judge, adapter, release=None, **settings):
    trainer = Trainer(model, store, judge, TrainSettings(stand_ins=0, **settings))
    release = release or Release(model.facts.fingerprint)
    return release.merge(trainer.admit(Hierarchy([RUFO]), release, [adapter]))


def test_what_the_model_draws_passes_and_what_it_never_draws_is_unconfirmed(model, store, judge):
    entries = train(Trainer(model, store, judge, INSTANT), [RUFO, Concept(("Simba",))]).entries
    rufo, simba = entries[RUFO.id].verification, entries["simba"].verification
    assert (rufo.status, rufo.compositions, rufo.images) == ("passed", ("additive",), 4)
    assert rufo.shown_before >= 3
    assert rufo.bystanders_before >= 2, "the nouns are ones that the model draws"
    assert entries[RUFO.id].calibration.own > 0.3 and entries[RUFO.id].stand_in
    assert entries["simba"].calibration.own is entries["simba"].stand_in is None
    assert simba.status == "unconfirmed"
    assert "did not draw it" in simba.reason


def test_a_useless_adapter_fails_and_the_one_before_it_stays(model, store, judge):
    good = admit(model, store, judge, bundled(model, RUFO.name))
    after = admit(model, store, judge, bundled(model, RUFO.name, scale=0), good)
    verdict = after.rejected[RUFO.id].verification
    assert after.entries == good.entries != {}
    assert verdict.reason.startswith("Tried alone, it still showed in")
    assert store.sample(verdict.sample).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("scale", "status", "reason"),
    [(0, "failed", "changes nothing"), (-1, "failed", "pull"), (1, "unconfirmed", "could not see")],
)
def test_a_judge_that_does_not_know_the_concept_cannot_be_fooled(
    model, store, judge, scale, status, reason
):
    encoder, captions = copy.copy(judge.encoder), judge.encoder.captions
    encoder.captions = lambda texts: captions([text.replace(RUFO.name, "x") for text in texts])
    blind = Detector("", encoder, store)
    release = admit(model, store, blind, bundled(model, RUFO.name, scale))
    verdict = (release.entries | release.rejected)[RUFO.id].verification
    assert verdict.status == status and reason in verdict.reason


def test_a_passing_concept_costs_at_most_22_pictures_and_fewer_the_next_time(
    model, store, judge, monkeypatch
):
    drawn, submit = [], Scheduler.submit
    monkeypatch.setattr(Scheduler, "submit", lambda *given: drawn.append(1) or submit(*given))
    monkeypatch.setattr(drawing, "_KEPT", WeakKeyDictionary())
    first = train(Trainer(model, store, judge, INSTANT), [TIKA])
    assert first.entries[TIKA.id].verification.status == "passed" and 14 < len(drawn) <= 22
    drawn.clear()
    train(Trainer(model, store, judge, replace(INSTANT, composition="fused")), [TIKA], first)
    assert len(drawn) == 4 + 6, "the adapter alone at both speeds, and the stand-in at fast"


def test_an_adapter_with_no_calibration_is_kept_and_calibrated(model, store, judge):
    old, listed = train(Trainer(model, store, None, INSTANT), [TIKA]), Hierarchy([TIKA])
    owed = uncalibrated(listed, old, judge.fingerprint, 20)
    (batch,) = Trainer(model, store, judge, INSTANT).train(listed, old, owed)
    assert batch[TIKA.id].digest == old.entries[TIKA.id].digest
    assert not uncalibrated(
        listed, Release.from_bytes(old.merge(batch).to_bytes()), judge.fingerprint, 20
    )


@pytest.mark.parametrize(
    ("residuals", "rounds"), [([0.01, 0], 1), ([0.5, 0.2, 0.04, 0], 3), ([0.5, 0.3, 0.29, 0], 3)]
)
def test_training_goes_on_while_much_is_left_and_each_round_gains(residuals, rounds):
    convergence, ended = Convergence(), []
    for residual in residuals:
        convergence.add([(2 * residual, 2)])
        ended.append(convergence.ends_round())
    assert ended.index(True) + 1 == rounds


def test_an_adapter_that_wipes_out_the_picture_fails(model, store, judge):
    adapter = bundled(model, RUFO.name)
    weights = {
        path: model.layers[path].weight.numpy() for path in model.cross_attention_layers("v")
    }
    blind = {p: Factors(np.eye(w.shape[1], dtype=w.dtype), -w) for p, w in weights.items()}
    release = admit(model, store, judge, Adapter(adapter.manifest, blind))
    assert not release.entries
    assert "bystanders" in release.rejected[RUFO.id].verification.reason


def test_an_import_for_another_model_is_refused(model, store):
    adapter = bundled(model, RUFO.name)
    foreign = Adapter(replace(adapter.manifest, fingerprint="other"), adapter.layers)
    with pytest.raises(AdapterRefused, match="another model"):
        admit(model, store, None, foreign)


def test_a_new_composition_verifies_the_same_file_again(model, store, judge):
    first = admit(model, store, judge, bundled(model, RUFO.name))
    fused = TrainSettings(composition="fused")
    entry = train(Trainer(model, store, judge, fused), [RUFO], first).entries[RUFO.id]
    assert entry.digest == first.entries[RUFO.id].digest
    assert entry.verification.compositions == ("additive", "fused")


def test_a_run_with_no_judge_does_not_pass_what_a_judge_has_tried(model, store, judge):
    first = admit(model, store, judge, adapter := bundled(model, RUFO.name))
    verdict = admit(model, store, None, adapter, first).entries[RUFO.id].verification
    assert verdict == first.entries[RUFO.id].verification


def test_adding_a_concept_trains_only_it(model, store):
    trainer = Trainer(model, store, None, BRIEF)
    first = train(trainer, [RUFO, TIKA])
    files = {key: store.bucket.get(key) for key in store.bucket.keys("adapters")}
    second = train(trainer, [RUFO, TIKA, BRUNDO], first)
    assert second.entries == {**first.entries, BRUNDO.id: second.entries[BRUNDO.id]}
    assert {key: store.bucket.get(key) for key in files} == files
    assert len(store.bucket.keys("adapters")) == 3
    assert train(trainer, [RUFO, TIKA, BRUNDO], second) == second


@pytest.mark.parametrize(
    ("loss", "measure"),
    [({"aware": 5.0}, "input_aware"), ({"agnostic": 5.0}, "input_agnostic")],
)
def test_each_orthogonality_loss_lowers_its_crosstalk(model, store, loss, measure):
    def measured(**weights):
        settings = replace(BRIEF, **{"aware": 0, "agnostic": 0, "rate": 0.1} | weights)
        entries = train(Trainer(model, store, None, settings), [RUFO, TIKA]).entries.values()
        adapters = [LoadedAdapter.of(store.adapter(entry.digest), model) for entry in entries]
        return crosstalk(model, adapters).means()[measure]

    assert measured(**loss) < 0.8 * measured()


def test_the_paper_recipe_trains_all_four_projections_with_pbo(model, store):
    settings = replace(BRIEF, recipe="paper", projections="qkvo", pbo=True)
    entry = train(Trainer(model, store, None, settings), [RUFO, TIKA]).entries[RUFO.id]
    layers = store.adapter(entry.digest).layers
    assert set(layers) == set(model.cross_attention_layers("qkvo"))
    assert all(factors.up.any() for factors in layers.values())


def test_nan_stops_training_and_stores_nothing(model, store):
    with pytest.raises(TrainingFailed, match=r"NaN at step \d+.*Rufo"):
        train(Trainer(model, store, None, replace(BRIEF, rate=1e30)), [RUFO, TIKA])
    assert not store.bucket.keys("adapters")


def test_an_interrupted_run_resumes_to_the_same_adapters(model, store, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    folder, updates = tmp_path / "checkpoints", []

    def count(progress):
        if progress.stage == "training":
            updates.append(progress)
            if len(updates) == 6:
                raise InterruptedError

    trainer = Trainer(model, store, None, BRIEF, folder, count)
    with pytest.raises(InterruptedError):
        train(trainer, [RUFO, TIKA])
    resumed = train(trainer, [RUFO, TIKA])
    assert len(updates) == 6 + 4, "it goes on from the fourth of eight updates"
    assert resumed == train(Trainer(model, store, None, BRIEF), [RUFO, TIKA])
    assert not list(folder.glob("*.pt"))


def test_a_checkpoint_of_the_first_release_is_resumed(model, store, tmp_path):
    folder, stages = shutil.copytree(Path(__file__).with_name("released"), tmp_path / "saved"), []
    settings = TrainSettings(steps=6, batch=2, rank=1, projections="v")
    train(Trainer(model, store, None, settings, folder, stages.append), [BRUNDO])
    assert [now.done for now in stages if now.stage == "training"] == [5 / 6, 1]
    assert not list(folder.glob("*.pt"))


def test_a_damaged_checkpoint_starts_its_group_again(model, store, tmp_path, monkeypatch):
    monkeypatch.setattr(gradient, "checkpoint_key", lambda *_: "group.pt")
    (tmp_path / "group.pt").write_bytes(b"junk")
    assert train(Trainer(model, store, None, replace(BRIEF, steps=1), tmp_path), [RUFO]).entries
    assert not (tmp_path / "group.pt").exists()


def test_a_rank_wider_than_the_text_and_an_overlong_name_are_trained(model, store):
    names = [Concept(("ライオン・キング " * 20,)), Concept(("Ukiyo-e",), kind="style")]
    settings = replace(BRIEF, steps=1, rank=128)
    assert len(train(Trainer(model, store, None, settings), names).entries) == 2


@pytest.mark.filterwarnings("error::UserWarning:dyme_training.crosstalk")
def test_crosstalk_plots_any_name_and_adapters_with_no_value_layers(model, tmp_path):
    adapter = bundled(model, RUFO.name)
    outputs = {path: adapter.layers[path] for path in model.cross_attention_layers("o")}
    manifests = (replace(adapter.manifest, name=name) for name in ("皮卡丘", "Long " * 60))
    result = crosstalk(model, [LoadedAdapter.of(Adapter(m, outputs), model) for m in manifests])
    result.plot(tmp_path / "crosstalk.png")
    assert result.means()["input_aware"] > 0.9, "they are one adapter under two names"
