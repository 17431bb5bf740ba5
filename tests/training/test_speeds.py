"""Verification at the `fast` speed, and what a release remembers of it."""

import copy
import json
from dataclasses import replace
from unittest.mock import Mock

import pytest

from dyme.bank import bank_names, open_bank
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver
from dyme.engine.engine import Engine
from dyme.erasure.selection import erasure_for
from dyme.request import Request
from dyme_adapters.release import Release, Verification
from dyme_training.pending import uncalibrated
from dyme_training.trainer import Trainer
from dyme_training.verification.trial import Trial
from tests.training.test_trainer import INSTANT, RUFO, admit, bundled
from tests.training.test_verification import MEASURED, ONE, merged

LISTED, FUSED = Hierarchy([RUFO]), ("fused",)


def plan_at_fast(model, store, release, **fields):
    request = Request(RUFO.name, seed=0, speed="fast", **fields)
    erasure = erasure_for(Resolver(LISTED).resolve(request.prompt), release)
    return Engine(model, store).plan(request, erasure).plan


def test_an_adapter_that_holds_only_at_exact_is_served_there_and_not_tried_again(
    model, store, judge, monkeypatch
):
    shows = Trial.shows
    monkeypatch.setattr(
        Trial, "shows", lambda trial, d: d.request.speed == "fast" or shows(trial, d)
    )
    release = admit(model, store, judge, bundled(model, RUFO.name), most_images=4)
    seen, plan = release.entries[RUFO.id].verification, plan_at_fast(model, store, release)
    assert (seen.status, seen.compositions, seen.fast) == ("passed", ONE, ())
    assert (plan.request.speed, [*plan.applied]) == ("exact", [RUFO.id])
    assert not uncalibrated(LISTED, release, judge.fingerprint, 20)


def test_a_release_from_before_fast_opens_whole_and_is_verified_at_it_once(model, store, judge):
    sound = admit(model, store, judge, bundled(model, RUFO.name))
    assert sound.entries[RUFO.id].verification.fast == ONE
    record = json.loads(sound.to_bytes())
    del record["entries"][RUFO.id]["verification"]["fast"]
    old, entry = Release.from_bytes(json.dumps(record).encode()), sound.entries[RUFO.id]
    assert old.entries[RUFO.id] == replace(
        entry, verification=replace(entry.verification, fast=None)
    )
    assert plan_at_fast(model, store, old).request.speed == "exact"

    owed = uncalibrated(LISTED, old, judge.fingerprint, 20)
    (batch,) = Trainer(model, store, judge, INSTANT).train(LISTED, old, owed)
    new = Release.from_bytes(old.merge(batch).to_bytes())
    assert new.entries[RUFO.id].digest == entry.digest
    assert plan_at_fast(model, store, new).request.speed == "fast"
    assert not uncalibrated(LISTED, new, judge.fingerprint, 20)


def test_pictures_of_too_few_steps_to_be_fast_do_not_pass_a_longer_request(
    model, store, judge, monkeypatch
):
    few = copy.copy(model)
    few.facts = replace(model.facts, steps=9)
    monkeypatch.setattr("dyme.bank.bank_names", lambda _: bank_names(model.facts))
    release = admit(few, store, judge, bundled(model, RUFO.name))
    usual, longer = (plan_at_fast(few, store, release, steps=steps) for steps in (None, 20))
    assert (usual.request.speed, longer.request.speed) == ("fast", "exact")
    owed = [uncalibrated(LISTED, release, judge.fingerprint, steps) for steps in (9, 20)]
    assert owed == [[], [RUFO]]


def test_the_bank_is_drawn_exact_whatever_the_servers_speed(model, store, judge, monkeypatch):
    monkeypatch.setattr("dyme.bank.bank_names", lambda _: ["not drawn yet"])
    engine = Engine(model, store, replace(INSTANT.engine, speed="fast"))
    engine.run_all = Mock(side_effect=InterruptedError)
    with pytest.raises(InterruptedError):
        open_bank(judge, engine)
    (work,) = engine.run_all.call_args.args
    assert engine.plan(*work[0]).plan.request.speed == "exact"


@pytest.mark.parametrize(
    ("earlier", "later", "fast"),
    [
        (ONE, Verification("passed", FUSED, FUSED, fast=FUSED), (*ONE, *FUSED)),
        (ONE, Verification("passed", FUSED, FUSED, fast=()), ONE),
        (ONE, Verification("failed", (), FUSED, fast=()), ONE),
        (ONE, Verification("passed", ONE, ONE, fast=()), ()),
        (ONE, Verification("unverified"), ONE),
        ((), Verification("passed", FUSED, FUSED, fast=FUSED), FUSED),
        (None, Verification("passed", ONE, ONE, fast=ONE), ONE),
        (None, Verification("failed", (), FUSED, fast=()), ()),
        (None, Verification("passed", FUSED, FUSED), None),
        (ONE, Verification("passed", ONE, ONE), None),
    ],
)
def test_a_later_verdict_decides_fast_only_for_what_it_tried(earlier, later, fast):
    published = replace(MEASURED, verification=replace(MEASURED.verification, fast=earlier))
    assert merged(replace(MEASURED, verification=later), published).verification.fast == fast
