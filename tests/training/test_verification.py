"""Verification where the pictures are few, broken, or say nothing of the adapter."""

from dataclasses import replace

import pytest

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.judge.judge import Judge
from dyme_adapters.release import Calibration, Entry, Release, StandIn, Verification
from dyme_training.pending import uncalibrated
from dyme_training.settings import TrainingFailed, TrainSettings
from dyme_training.trainer import Trainer, _with_history
from dyme_training.verification.trial import Trial
from dyme_training.verification.verifier import Verifier
from tests.training.test_trainer import RUFO, admit, bundled

PASSED = Entry("d", RUFO.name, "instant", Verification("passed", ("additive",), ("additive",)))
MEASURED = replace(PASSED, kind="character", calibration=Calibration("net-1.00"))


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
    late, shows = judge.calibrator.examples(RUFO, 5)[4].request, Trial.shows
    monkeypatch.setattr(Trial, "shows", lambda trial, d: d.request == late and shows(trial, d))
    entry = verified(model, store, judge, [RUFO], images=5, most_images=5, stand_ins=1)
    assert (entry.verification.status, entry.verification.shown_before) == ("passed", 1)


def test_a_name_for_which_the_bare_model_draws_nan_is_neither_passed_nor_cleared(
    model, store, judge, monkeypatch
):
    drawn = judge.calibrator.drawer.bare([e.request for e in judge.calibrator.examples(RUFO)])
    blank = [replace(d, broken=True, views=judge.view(d.image.point(lambda _: 0))) for d in drawn]
    fresh = Judge("", judge.clip, judge.bank, model, store)
    monkeypatch.setattr(fresh.calibrator.drawer, "bare", lambda requests: blank)
    with pytest.raises(TrainingFailed, match="NaN"):
        admit(model, store, fresh, bundled(model, RUFO.name))
    assert RUFO.id in fresh.hits([drawn[3].image], [RUFO])[0]


def test_a_name_with_another_under_it_is_still_seen_by_the_guard(model, store, judge):
    entry = verified(model, store, judge, [RUFO, Concept((RUFO.name, "Cub"))], stand_ins=0)
    (alone,) = judge.calibrator.drawer.bare([judge.calibrator.examples(RUFO)[3].request])
    assert RUFO.id in judge.hits([alone.image], [RUFO], Release("", {RUFO.id: entry}))[0]


@pytest.mark.parametrize(
    ("verdict", "contrast"),
    [
        (Verification("passed", ("fused",), ("fused",)), 0),
        (Verification("failed", (), ("fused",)), 8),
    ],
)
def test_another_composition_leaves_the_contrast_that_the_first_needs(verdict, contrast):
    again = replace(MEASURED, verification=verdict, contrast=contrast)
    assert _with_history(again, replace(MEASURED, contrast=2)).contrast == 2


def test_a_new_substitute_is_recorded_when_the_adapter_comes_out_the_same():
    again = replace(PASSED, verification=Verification("unverified"), substitute="similar")
    assert _with_history(again, MEASURED).substitute == "similar"


def test_a_calibration_at_other_scales_is_made_again():
    listed, release = Hierarchy([RUFO]), Release("", {RUFO.id: MEASURED})
    owed = [bool(uncalibrated(listed, release, j)) for j in ("net", "net-1.00", "net-1.00-0.67")]
    assert owed == [False, False, True]
