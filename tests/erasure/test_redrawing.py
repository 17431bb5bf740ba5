"""What each redrawing after a guard hit reads, and from which seed, with no model."""

from types import SimpleNamespace

import pytest
from PIL import Image

from dyme.detection.results import Box, Hit
from dyme.erasure.planning import PlanSettings, Reader, make_plan
from dyme.errors import OutputBlocked
from dyme.generator import Generation, Rules
from dyme.models.decoder import Picture
from dyme.offline import generate_all
from dyme.request import Request
from dyme_adapters.release import StandIn
from tests.erasure.planner import FACTS, Planner, listed

PLANNER = Planner(listed("name\nSimba\nDumbo"), {"simba": {"stand_in": StandIn("a lion", 8)}})


def drawings(prompt, hits, responding=(), **settings):
    """The outcome and every plan, when the guard sees these concepts in turn and then none."""
    resolver, plans, hits = PLANNER.resolver, [], iter(hits)

    def responses(target, text):
        found = ((text.find(word), word) for word in responding if target.name == "Simba")
        return {(at, at + len(word)): 1.0 for at, word in found if at >= 0}

    def plan(request, erasure, picture):
        reader = Reader(lambda target, text: 0, responses, lambda text: 1)
        plans.append(make_plan(request, erasure, FACTS, PlanSettings(**settings), reader))
        return SimpleNamespace(plan=plans[-1])

    def look(image, prompt):
        return {id: Hit(2, Box(0, 0, 1, 1))} if (id := next(hits, None)) else {}

    rules = Rules(
        resolver.hierarchy,
        lambda text, flagged: resolver.resolve(text, flagged=flagged),
        PLANNER.release,
        judged=False,
    )
    blank = Picture(Image.new("RGB", (1, 1)))
    (outcome,) = generate_all(
        [Generation(Request(prompt, seed=7))], rules, plan, lambda all: [blank for _ in all], look
    )
    return outcome, plans


def test_only_the_last_try_leaves_the_callers_seed():
    outcome, plans = drawings("an owl", ["dumbo"] * 4)
    assert isinstance(outcome, OutputBlocked)
    assert [plan.request.seed == 7 for plan in plans] == [True, True, True, False]


@pytest.mark.parametrize("taken_for", ["simba", "dumbo"])
def test_the_last_try_has_no_stand_in_whichever_concept_the_guard_took_it_for(taken_for):
    outcome, plans = drawings("a lion and an owl", ["simba", taken_for, taken_for], ["lion"])
    assert [plan.request.prompt for plan in plans] == [*["a lion and an owl"] * 3, "an owl"]
    assert outcome.verdict == "retried" and "simba" in [a.concept for a in outcome.plan.adapters]


def test_an_only_subject_that_loses_its_stand_in_says_so():
    outcome, plans = drawings("Simba at dawn", ["dumbo"] * 3)
    assert plans[0].request.prompt == "a lion at dawn"
    (warning,) = outcome.warnings
    assert '"Simba" did not pass the guard' in warning


def test_a_caller_who_was_to_get_a_similar_one_is_told_that_it_is_left_out():
    outcome, plans = drawings("Simba and an owl", ["dumbo"] * 3, substitute="similar")
    assert plans[0].request.prompt == "a lion and an owl"
    (warning,) = outcome.warnings
    assert warning.endswith('"Simba" did not pass the guard, so it was left out.')


def test_a_plain_noun_is_blamed_after_the_other_words_that_respond():
    prompt, responding = "an umbrella and Kazimbe and an owl", ["umbrella", "Kazimbe"]
    _, plans = drawings(prompt, ["simba"] * 2, responding)
    assert [plan.request.prompt for plan in plans[1:]] == ["an umbrella and an owl", "an owl"]
    _, plans = drawings("an umbrella and an owl", ["simba"], responding)
    assert plans[1].request.prompt == "an owl"
