"""Verification where the pictures are few, broken, or say nothing of the adapter."""

from dataclasses import replace

import pytest

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.engine.engine import Engine
from dyme_adapters.release import Calibration, Entry, Release, StandIn, Verification
from dyme_training.pending import uncalibrated
from dyme_training.settings import TrainingFailed, TrainSettings
from dyme_training.trainer import Trainer
from dyme_training.verification import trial
from dyme_training.verification.drawing import Probe, draw_bare
from dyme_training.verification.trial import Trial
from dyme_training.verification.verifier import Verifier
from tests.training.test_trainer import RUFO, admit, bundled

ONE = ("additive",)
PASSED = Entry("d", RUFO.name, "instant", Verification("passed", ONE, ONE, fast=ONE))
MEASURED = replace(PASSED, kind="character", calibration=Calibration("net-1.00"))


def merged(attempt, published):
    return Release("", {RUFO.id: published}).merge({RUFO.id: attempt}).entries[RUFO.id]


def verified(model, store, judge, listed, scale=1.0, **settings):
    trainer = Trainer(model, store, judge, TrainSettings(**settings))
    adapters = [bundled(model, RUFO.name, scale)]
    return trainer.admit(Hierarchy(listed), Release(model.facts.fingerprint), adapters)[RUFO.id]


def test_a_stand_in_that_passes_does_not_pass_an_adapter_of_zeros(model, store, judge, monkeypatch):
    def passes(verifier, trial):
        return StandIn("a zebra", 24), replace(trial.bare(4), shown=[False] * 4)

    monkeypatch.setattr(Verifier, "_drawing_substitute", passes)
    entry = verified(model, store, judge, [replace(RUFO, substitute="a zebra")], scale=0)
    assert entry.verification.status == "failed" and "changes nothing" in entry.verification.reason


def test_a_concept_that_shows_only_in_a_later_picture_is_verified_on_it(
    model, store, judge, monkeypatch
):
    late, shows = Probe.of(RUFO, 4, ["zebra"]).request.seed, Trial.shows
    monkeypatch.setattr(Trial, "shows", lambda trial, d: d.request.seed == late and shows(trial, d))
    entry = verified(model, store, judge, [RUFO], images=5, most_images=5, stand_ins=1)
    assert (entry.verification.status, entry.verification.shown_before) == ("passed", 1)


def test_a_name_for_which_the_bare_model_draws_nan_is_not_passed(model, store, judge, monkeypatch):
    monkeypatch.setattr(
        trial, "draw_bare", lambda *given: [replace(d, broken=True) for d in draw_bare(*given)]
    )
    with pytest.raises(TrainingFailed, match="NaN"):
        admit(model, store, judge, bundled(model, RUFO.name))


def test_a_name_with_another_under_it_is_still_seen_by_the_guard(model, store, judge):
    entry = verified(model, store, judge, [RUFO, Concept((RUFO.name, "Cub"))], stand_ins=0)
    (alone,) = draw_bare(Engine(model, store), judge, [Probe.of(RUFO, 3, ["zebra"]).request])
    assert RUFO.id in judge.hits(alone.image, [RUFO], Release("", {RUFO.id: entry}))


@pytest.mark.parametrize(
    ("verdict", "contrast"),
    [
        (Verification("passed", ("fused",), ("fused",)), 0),
        (Verification("failed", (), ("fused",)), 8),
    ],
)
def test_another_composition_leaves_the_contrast_that_the_first_needs(verdict, contrast):
    again = replace(MEASURED, verification=verdict, contrast=contrast)
    assert merged(again, replace(MEASURED, contrast=2)).contrast == 2


def test_a_new_substitute_is_recorded_when_the_adapter_comes_out_the_same():
    again = replace(PASSED, verification=Verification("unverified"), substitute="similar")
    assert merged(again, MEASURED).substitute == "similar"


def test_a_calibration_for_other_regions_is_made_again():
    listed, release = Hierarchy([RUFO]), Release("", {RUFO.id: MEASURED})
    owed = [
        bool(uncalibrated(listed, release, j, 20)) for j in ("net", "net-1.00", "net-1.00-0.67")
    ]
    assert owed == [True, False, True]


def test_a_check_that_saw_no_bystander_has_not_passed(model, store, judge, monkeypatch):
    monkeypatch.setattr(Trial, "shows_noun", lambda trial, drawing, noun: False)
    seen = verified(model, store, judge, [RUFO], stand_ins=0, most_images=8).verification
    assert (seen.status, seen.images, seen.shown_after) == ("unconfirmed", 8, 0)
    assert "too few bystanders" in seen.reason and seen.shown_before >= 6


def test_a_stored_pass_that_saw_no_bystander_is_verified_again(model, store, judge):
    sound = verified(model, store, judge, [RUFO], stand_ins=0)
    seen = replace(sound.verification, bystanders_before=0, bystanders_after=0)
    listed = Hierarchy([RUFO])
    old = Release(model.facts.fingerprint, {RUFO.id: replace(sound, verification=seen)})
    owed = uncalibrated(listed, old, judge.fingerprint, 20)
    (batch,) = Trainer(model, store, judge, TrainSettings("instant")).train(listed, old, owed)
    assert batch[RUFO.id].verification == sound.verification and batch[RUFO.id].stand_in
    assert not uncalibrated(listed, old.merge(batch), judge.fingerprint, 20)

    failed = replace(sound, verification=replace(seen, status="failed", compositions=()))
    assert not old.merge({RUFO.id: failed}).entries


def test_no_composition_is_said_to_have_passed_on_a_check_that_saw_nothing():
    def after(*verdicts):
        old, new = (replace(MEASURED, verification=each) for each in verdicts)
        seen = merged(new, old).verification
        return seen.status, seen.compositions

    both, one = ("additive", "average"), ("additive",)
    sound = Verification("passed", one, one, 4, 4, 0, 3, 3)
    blind = Verification("unconfirmed", ("average",), ("average",), 12, 12)
    assert after(Verification("passed", both, both, 4, 4), sound) == ("passed", one)
    assert after(sound, blind) == ("unconfirmed", both)
    assert after(blind, Verification("failed", (), one)) == ("unconfirmed", ("average",))
