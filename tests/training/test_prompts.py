import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dyme.concepts.concept import Concept
from dyme_training.prompts import TrainingPrompt
from dyme_training.recipes.instant import aligned
from dyme_training.recipes.sampler import PromptSampler

SIMBA, NALA = Concept(("Simba",)), Concept(("Nala",))
MONET = Concept(("Monet",), kind="style")


def scene(*subjects):
    joins = tuple("in the style of" if subject == MONET else "and" for subject in subjects)
    return TrainingPrompt(subjects, "a photo of", joins, "at dawn")


@pytest.mark.parametrize(
    ("subjects", "erased", "wanted"),
    [
        ((SIMBA, "owl"), [SIMBA], "an owl"),
        ((SIMBA,), [SIMBA], "a figure"),
        ((SIMBA, NALA), [SIMBA, NALA], "a figure"),
        ((SIMBA, NALA), [NALA], "Simba"),
        (("owl", MONET), [MONET], "an owl"),
        ((SIMBA, MONET), [SIMBA], "a figure in the style of Monet"),
    ],
)
def test_only_the_erased_concepts_leave_the_target_prompt(subjects, erased, wanted):
    assert scene(*subjects).prompt(erased) == f"a photo of {wanted} at dawn"


def test_a_listed_substitute_is_drawn_and_absence_draws_nothing():
    lion = Concept(("Simba",), substitute="a lion")
    gone = Concept(("Simba",), substitute="Absence")
    assert scene(lion, "owl").prompt([lion]) == "a photo of a lion and an owl at dawn"
    assert scene(gone).prompt([gone]) == "a photo of at dawn"


@settings(max_examples=100, derandomize=True)
@given(st.integers())
def test_no_target_prompt_names_an_active_concept(seed):
    sampler = PromptSampler([SIMBA, MONET], [NALA], ["owl", "kite"])
    example = sampler.composed(random.Random(seed))
    assert example.active[0] in sampler.learners
    assert not any(c.name in example.scene.prompt(example.active) for c in example.active)
    for concept in example.scene.concepts:
        before, after = example.scene.around(concept)
        assert f"{before} {concept.name} {after}".strip() == example.scene.prompt()


def test_a_name_maps_to_its_substitutes_last_token_and_the_rest_to_their_counterparts():
    # start, one word, a name of three tokens, and what follows
    shorter, longer = aligned([1, 1], 3, [2, 4], limit=9).tolist()
    assert shorter == [0, 1, 3, 3, 3, 4, 5, 6, 7]
    assert longer == [0, 1, 5, 5, 5, 6, 7, 8, 8]
