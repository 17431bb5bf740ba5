"""Which adapters run, by the model's own reading of the prompt."""

from dataclasses import replace

import pytest
import torch

from benchmarks.engine.random_weights import random_adapter, stored
from dyme import demo
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.selection import Erasure
from dyme_adapters.adapter import Adapter, Factors
from dyme_adapters.store import Store
from tests.engine.bench import ask, distance


@pytest.fixture(scope="module")
def keyed(bench):
    """An adapter that reads the direction in which its name stands out most from "a fox"."""
    model, name = bench.model, "Mufasa"
    own, other = (model.text.encode([prompt]).states[0] for prompt in (name, "a fox"))
    down = torch.linalg.solve(other.T @ other + 0.01 * torch.eye(len(own.T)), own[1])[None]
    adapter = random_adapter(model, name, model.cross_attention_layers("v"), rank=1)
    layers = {path: Factors(down.numpy(), up) for path, (_, up) in adapter.layers.items()}
    return stored(Adapter(adapter.manifest, layers), bench.store)


def applied(bench, prompt, target, composition="additive", **settings):
    return bench.plan(ask(prompt), Erasure((target,), composition), **settings).applied


def test_a_response_is_the_largest_shift_in_values_over_that_of_the_name(bench):
    model, adapter = bench.model, bench.adapters[0]
    loaded = LoadedAdapter.of(adapter, model)
    values = [loaded.lora[path] for path in model.cross_attention_layers("v")]
    change = torch.cat([up @ down for down, up in values])
    states = model.text.encode(["a fox", adapter.manifest.name]).states
    shift, own = (states @ change.T).norm(dim=-1).amax(-1).tolist()
    assert [loaded.response(each[None]) for each in states] == pytest.approx(
        [shift / own, 1], rel=1e-4
    )


def test_a_member_that_came_through_an_ancestor_runs_only_if_it_responds(bench, keyed):
    inherited = replace(keyed, direct=False)
    assert applied(bench, "Mufasa", inherited) == ("mufasa",)
    assert applied(bench, "a fox", inherited) == ()


def test_an_idle_member_leaves_the_image_as_plain_diffusers_draws_it(bench, keyed):
    (run,) = bench.engine().run_all([(ask("a fox"), Erasure((replace(keyed, direct=False),)))])
    assert distance(bench.image(run), bench.plain(ask("a fox"))) <= 1


def test_every_member_runs_when_named_at_relevance_zero_and_under_average(bench, keyed):
    inherited = replace(keyed, direct=False)
    assert applied(bench, "a fox", keyed) == ("mufasa",)
    assert applied(bench, "a fox", inherited, relevance=0) == ("mufasa",)
    assert applied(bench, "a fox", inherited, "average") == ("mufasa",)


def test_an_adapter_that_leaves_the_values_alone_always_runs(bench):
    adapter = random_adapter(bench.model, "Sarabi", bench.model.cross_attention_layers("ko"))
    target = replace(stored(adapter, bench.store), direct=False)
    assert applied(bench, "a fox", target, relevance=9) == ("sarabi",)


def test_truncation_gives_a_warning_from_the_first_token_lost(bench):
    full = "fox " * 75
    assert bench.plan(ask(full, negative_prompt=full), Erasure()).warnings == ()
    assert bench.plan(ask(full + "owl"), Erasure()).warnings == (
        "The prompt was truncated: the model reads 75 of its 76 tokens.",
    )
    (warning,) = bench.plan(ask(negative_prompt=full + "owl"), Erasure()).warnings
    assert warning.startswith("The negative prompt was truncated")


def test_a_size_far_above_the_models_own_gives_a_warning(bench):
    assert bench.plan(ask(width=64), Erasure()).warnings == ()
    (warning,) = bench.plan(ask(width=64, height=40), Erasure()).warnings
    assert warning.startswith("64×40 is far above the 32×32")


@pytest.mark.parametrize("how", [{}, {"relevance": 0}, {"composition": "average"}], ids=str)
def test_a_candidate_runs_only_if_it_responds_whatever_the_settings(bench, keyed, how):
    candidate = replace(keyed, direct=False, candidate=True)
    assert applied(bench, "Mufasa", candidate, **how) == ("mufasa",)
    assert applied(bench, "a fox", candidate, **how) == ()


def test_a_candidate_whose_adapter_is_lost_or_cannot_tell_changes_nothing(bench, keyed):
    adapter = random_adapter(bench.model, "Sarabi", bench.model.cross_attention_layers("ko"))
    for target in (stored(adapter, bench.store), replace(keyed, digest="0" * 64)):
        assert applied(bench, target.name, replace(target, direct=False, candidate=True)) == ()


def test_an_adapter_points_out_the_words_that_it_responds_to(model):
    store = Store(demo.STORE)
    entries = store.offered(model.facts.fingerprint).entries.values()
    digest = next(entry.digest for entry in entries if entry.name == "Rufo Brightmane")
    rufo = LoadedAdapter.of(store.adapter(digest), model)
    assert rufo.responding_words("a kite, Zumbari and an owl, artstation", 0.6) == "Zumbari"
    assert rufo.responding_words("a kite and an owl", 0.6) == rufo.responding_words("", 0.6) == ""
