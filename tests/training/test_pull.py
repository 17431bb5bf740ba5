"""Telling, with no judge, the names that a model knows from those that it does not."""

import pytest

from benchmarks.lookalikes import MODEL
from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_training.verification.pull import PullMeter


@pytest.fixture(scope="module")
def lookalike():
    """It draws something for any word, so the size of a name's pull says nothing."""
    return load_model(str(MODEL))


@pytest.mark.parametrize(
    ("name", "known"),
    [("Borro Goldruff", True), ("Mungle", True), ("Simba", False), ("Buzz Lightyear", False)],
)
def test_a_name_that_pulls_as_random_letters_do_is_unknown(lookalike, store, name, known):
    requests = [Request(prompt, seed=0) for prompt in (f"a photo of {name}", f"{name}, close-up")]
    runs = Engine(lookalike, store).run_all([(request, Erasure()) for request in requests])
    drawn = [(request.prompt, run.latents) for request, run in zip(requests, runs, strict=True)]
    assert PullMeter(lookalike, Concept((name,)), drawn).knows_name("a zebra") == known
