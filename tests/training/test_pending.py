from dataclasses import replace

import pytest

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.release import Entry, Release, StandIn, Verification
from dyme_training.pending import pending, with_listed_stand_in
from dyme_training.settings import TrainSettings

SIMBA = Concept(("Simba",))
PASSED = Verification("passed", ("additive",), ("additive",))
FAILED = Verification("failed", (), ("additive",))
UNVERIFIED = Verification("unverified", ("additive",))


def owed(*entries, concept=SIMBA, judged=False, **settings):
    release = Release("model")
    for recipe, verification in entries:
        release = release.merge({SIMBA.id: Entry("d", "Simba", recipe, verification, "character")})
    return bool(pending(Hierarchy([concept]), release, TrainSettings(**settings), judged=judged))


def test_an_instant_adapter_covers_the_wait_and_no_more():
    assert owed(recipe="instant")
    assert not owed(("instant", PASSED), recipe="instant")
    assert owed(("instant", PASSED), recipe="composed")
    assert not owed(("composed", PASSED), recipe="instant")
    assert not owed(("imported", PASSED), recipe="composed")


@pytest.mark.parametrize("recipe", ["instant", "composed"])
def test_a_failed_attempt_is_not_repeated(recipe):
    assert not owed(("instant", FAILED), ("composed", FAILED), recipe=recipe)


def test_a_new_substitute_or_composition_or_judge_reopens_a_concept():
    assert not owed(("composed", PASSED))
    assert owed(("composed", PASSED), concept=replace(SIMBA, substitute="a lion"))
    assert owed(("composed", PASSED), composition="fused", judged=True)
    assert not owed(("composed", PASSED), composition="fused")  # Nothing could verify it.
    assert not owed(("composed", UNVERIFIED))
    assert owed(("composed", UNVERIFIED), judged=True)


def test_a_failed_import_does_not_stand_in_for_training():
    assert owed(("imported", FAILED), recipe="instant")
    assert owed(("instant", PASSED), ("imported", FAILED), recipe="composed")


@pytest.mark.parametrize(
    ("later", "owed"),
    [
        (Concept(("Anchor",)), [SIMBA]),
        (Concept(("Hullda",), ("anchor",)), [SIMBA]),
        (Concept(("Kite",)), []),
    ],
)
def test_a_stand_in_is_owed_again_once_it_is_listed(later, owed):
    entry = Entry("d", "Simba", "composed", PASSED, "character", stand_in=StandIn("an anchor"))
    release = Release("model", {SIMBA.id: entry})
    assert with_listed_stand_in(Hierarchy([SIMBA, later]), release) == owed
