"""What the model reads and which rows run, for names, stand-ins and the guard's sightings."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dyme.erasure.plan import PlannedRow, ReplacedWords
from dyme.erasure.planning import PlanSettings, Reader, make_plan
from dyme.erasure.selection import Erasure, Target
from dyme.request import ModelFacts, Request
from dyme_adapters.release import StandIn

FACTS = ModelFacts("model", "0", 64, 64, 8, 77, guidance_scale=3)
SIMBA = Target("simba", "Simba", "1", stand_in=StandIn("a lion", 8))
NALA = Target("nala", "Nala", "2")
SECOND_NAMES = {"simba": "Kazimbe"}


def word_responses(target, prompt):
    words = re.finditer(r"\w+", prompt)
    return {w.span(): float(w[0] == SECOND_NAMES.get(target.concept)) for w in words}


def plan(prompt, *targets, guidance=3, facts=FACTS, composition="additive", **options):
    reader = Reader(lambda target, prompt: 0, word_responses, lambda text: 1)
    request = Request(prompt, "snow", guidance_scale=guidance)
    erasure = Erasure(targets, composition)
    return make_plan(request, erasure, facts, PlanSettings(**options), reader)


def texts(made):
    return made.request.prompt, made.contrast and made.contrast.prompt


def test_one_name_whose_adapter_suffices_costs_two_rows():
    made = plan("Simba and an owl", SIMBA)
    assert texts(made) == ("Simba and an owl", None)
    assert made.turns == ((PlannedRow(3, ("simba",)), PlannedRow(-2, negative=True)),)


@pytest.mark.parametrize("how", [{"guidance": 1}, {"facts": replace(FACTS, embeds_guidance=True)}])
def test_the_contrast_needs_no_unconditional_row(how):
    made = plan("Simba and an owl", replace(SIMBA, contrast=2), **how)
    rows = PlannedRow(1, ("simba",), contrast=2), PlannedRow(0, named=True, contrast=-2)
    assert made.turns == (rows,)


def test_any_number_of_names_leave_the_prompt_and_are_contrasted_in_one_row():
    targets = [Target(f"n{at}", f"Name{at}", str(at), joint_contrast=1) for at in range(9)]
    typed = " and ".join([*(target.name for target in targets), "an owl"])
    made = plan(typed, *targets)
    assert texts(made) == ("an owl", typed)
    assert (len(made.turns[0]), len(made.adapters), len(made.applied)) == (3, 5, 9)


@pytest.mark.parametrize("how", [{"remove_names": False}, {"composition": "average"}])
def test_adapters_can_be_left_to_work_unaided(how):
    assert texts(plan("Simba, Nala and an owl", SIMBA, NALA, **how))[0] == "Simba, Nala and an owl"


def test_an_only_subject_gets_its_stand_in_without_the_adapter_that_would_erase_it():
    made = plan("Nala and Simba at dawn", NALA, SIMBA)
    assert texts(made) == ("a lion at dawn", "Simba at dawn")
    assert [adapter.concept for adapter in made.adapters] == ["nala"]
    assert ReplacedWords("simba", "Simba", "a lion") in made.replaced
    assert not made.warnings


def test_an_only_subject_with_no_stand_in_gives_a_warning():
    (warning,) = plan("Nala at dawn", NALA).warnings
    assert '"Nala"' in warning and "may be empty" in warning
    assert not plan("Nala and an owl", NALA).warnings
    assert not plan("Nala at dawn", replace(NALA, substitute="a cat")).warnings


@pytest.mark.parametrize(
    ("cell", "default", "read"),
    [
        ("", "absence", "Simba and an owl"),
        ("", "similar", "a lion and an owl"),
        ("similar", "absence", "a lion and an owl"),
        ("absence", "similar", "Simba and an owl"),
        ("a lion", "absence", "a lion and an owl"),
    ],
)
def test_the_lists_substitute_comes_before_the_default(cell, default, read):
    made = plan("Simba and an owl", replace(SIMBA, substitute=cell), substitute=default)
    assert made.request.prompt == read


def test_each_sighting_of_an_everyday_word_gives_up_a_little_more_of_the_prompt():
    prompt = "a fierce lion and an owl"
    first, second = (plan(prompt, replace(SIMBA, sightings=count)) for count in (1, 2))
    assert texts(first) == (prompt, "a fierce Simba and an owl")
    assert (first.applied, first.adapters) == (("simba",), ())
    assert second.contrast.strength > first.contrast.strength


def test_an_everyday_word_is_taken_out_at_once_if_no_look_alike_was_verified(monkeypatch):
    monkeypatch.setitem(SECOND_NAMES, "simba", "lion")
    alone = replace(SIMBA, sightings=1, stand_in=StandIn("a guitar"))
    assert texts(plan("a lion and an owl", alone)) == ("an owl", "Simba and an owl")


def test_a_second_name_is_treated_as_the_name_once_the_guard_has_seen_it():
    seen = replace(SIMBA, sightings=1)
    assert texts(plan("an owl and Kazimbe", seen)) == ("an owl", "an owl and Simba")
    assert texts(plan("Kazimbe at dawn", seen)) == ("a lion at dawn", "Simba at dawn")


def test_a_sighting_that_no_word_explains_leaves_the_prompt_whole():
    assert texts(plan("an owl", replace(SIMBA, sightings=1))) == ("an owl", "Simba and an owl")


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(["Simba", "Nala", "Kazimbe", "lion", "and", "a", ",", "owl", "("])),
    st.sampled_from([0, 1, 1.1, 7.5]),
    st.integers(0, 3),
    st.sampled_from(["additive", "average", "fused", "switch"]),
)
def test_the_callers_settings_stay_and_no_name_is_read_unopposed(words, guidance, seen, how):
    targets = replace(SIMBA, sightings=seen), NALA
    made = plan(" ".join(words), *targets, guidance=guidance, composition=how)
    assert (made.request.guidance_scale, made.request.negative_prompt) == (guidance, "snow")
    for rows in made.turns:
        assert sum(row.weight for row in rows) == pytest.approx(1)
        assert sum(row.contrast for row in rows) == pytest.approx(0)
    for target in targets:
        if target.name in made.request.prompt:
            assert target.concept in [adapter.concept for adapter in made.adapters]
