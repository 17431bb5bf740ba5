"""The resolver's recall and false matches, on other people's lists and prompts."""

import pytest

from benchmarks.resolver_names import NAMED, dyme, false_matches, found
from benchmarks.resolver_prompts import outcomes, share


@pytest.mark.parametrize("case", NAMED, ids=lambda case: case[0])
def test_prompts_that_name_their_target_are_found(shared, case):
    assert found(shared / "data", *case, dyme) >= 0.99


@pytest.mark.parametrize(
    ("listed", "most"), [("sixcd_characters.csv", 20), ("speed_artists.csv", 50)]
)
def test_few_of_ten_thousand_ordinary_captions_match(shared, listed, most):
    assert len(false_matches(shared / "data", listed, dyme)) <= most


def test_real_prompts_have_their_names_found_and_few_others(shared):
    results = outcomes(shared / "data", "odd")
    assert share(results, "found, sure") >= 0.98
    assert share(results, "false, sure") <= 0.003
