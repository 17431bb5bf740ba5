"""What verification teaches the guard, on a model whose judge is easily misled."""

from benchmarks import lookalikes
from dyme.bank import open_bank, open_judge
from dyme.concepts.lists import read_list_file
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure, Target
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_adapters.release import Release
from dyme_training.verification.trial import AdapterUnderTest, Trial


def test_a_concepts_examples_cover_every_backdrop_and_are_no_corners_of_other_things(store):
    engine = Engine(load_model(str(lookalikes.MODEL)), store)
    judge = open_judge(str(lookalikes.JUDGE), engine.model, store)
    listed = read_list_file(lookalikes.CONCEPTS).hierarchy.leaves
    (frog,) = (each for each in listed if each.name == "Plodge")
    target, nothing = Target.without_adapter(frog), Release("")
    candidate = AdapterUnderTest(frog, target, [frog], (), listed, nothing, lambda words: False)
    trial = Trial(candidate, engine, judge, open_bank(judge, engine), 12)
    for prompt, shows in ("Plodge", True), ("a crown", False):
        drawn = trial.draw((Request(prompt, seed=seed), Erasure()) for seed in range(8))
        assert [*map(trial.shows, drawn)] == [shows] * 8
