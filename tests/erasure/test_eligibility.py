from dataclasses import replace

import pytest

from dyme.concepts.concept import Concept
from dyme.erasure.composition import COMPOSITIONS
from dyme.erasure.eligibility import eligibility
from dyme_adapters.release import Entry, Verification

POKEMON = Concept(("Pokémon",))
PASSED = Entry("0", "POKÉMON", "instant", Verification("passed", ("fused",), ("fused",)))


def seen(*verification):
    return replace(PASSED, verification=Verification(*verification))


@pytest.mark.parametrize(
    ("entry", "with_a_judge", "without"),
    [
        (None, "missing", "missing"),
        (replace(PASSED, name="Pokemon"), "renamed", "renamed"),
        (PASSED, "passed", "passed"),
        (seen("unconfirmed", ("fused",), ("fused",)), "passed", "passed"),
        (seen("unverified", COMPOSITIONS), "unverified", "unverified"),
        (seen("passed", ("additive",), ("additive",)), "untried", "unverified"),
        (seen("passed", ("additive",), ("additive", "fused")), "failed", "unverified"),
        (seen("failed", (), ("fused",)), "failed", "failed"),
        (seen("failed", (), ("additive",)), "untried", "untried"),
    ],
)
def test_each_status_under_fused_has_a_reason_unless_it_serves(entry, with_a_judge, without):
    found = [eligibility(entry, POKEMON, "fused", judged=judged) for judged in (True, False)]
    assert [each.status for each in found] == [with_a_judge, without]
    assert all(each.servable != bool(each.reason) for each in found)
