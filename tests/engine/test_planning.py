"""Which adapters run, and what becomes of the negative prompt and the guidance."""

import copy
from dataclasses import replace

import pytest
import torch

from benchmarks.engine.random_weights import random_adapter, stored
from dyme import demo
from dyme.engine.engine import Engine
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.plan import PlannedRow
from dyme.erasure.selection import Erasure
from dyme_adapters.adapter import Adapter, Factors
from dyme_adapters.store import Store
from tests.engine.bench import NAMES, ask, distance

CONCEPTS = [name.lower() for name in NAMES]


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


def test_at_most_five_names_lead_the_negative_prompt(bench):
    plan = bench.plan(ask(negative_prompt="an owl"), bench.erasure(CONCEPTS))
    assert plan.request.negative_prompt == "Simba, Nala, Timon, Pumbaa, Zazu, an owl"


@pytest.mark.parametrize("composition", ["average", "fused", "switch"])
def test_the_other_compositions_leave_the_negative_prompt_alone(bench, composition):
    plan = bench.plan(ask(negative_prompt="snow"), bench.erasure(CONCEPTS, composition))
    assert plan.request.negative_prompt == "snow"


def test_every_name_that_erasure_relies_on_is_negated_first(bench):
    first, *rest = bench.erasure(CONCEPTS).targets
    erasure = Erasure((first, *(replace(target, negated=True) for target in rest)))
    assert bench.plan(ask(), erasure).request.negative_prompt == ", ".join(NAMES[1:])


def test_a_described_concept_is_negated_in_a_bare_row_at_the_default_guidance(bench):
    described = Erasure((replace(bench.targets["simba"], negated=True),), "fused")
    (run,) = bench.engine(negate_names=False).run_all([(ask(guidance_scale=2), described)])
    served = ask(negative_prompt="Simba", guidance_scale=7.5)
    expected = bench.peft(served, lambda under: torch.stack([under([])[0], under(["simba"])[1]]))
    assert distance(bench.image(run), expected) <= 1
    assert run.plan.warnings == ("guidance_scale was raised to 7.5, which erasure needs.",)


@pytest.mark.parametrize(("asked", "served"), [(0, 7.5), (1, 7.5), (2, 2), (12, 12)])
def test_turning_guidance_off_does_not_shed_the_negated_names(bench, asked, served):
    plan = bench.plan(ask(guidance_scale=asked), bench.erasure(["simba"]))
    assert (plan.request.guidance_scale, len(plan.turns[0]), bool(plan.warnings)) == (
        served,
        2,
        asked != served,
    )


def test_weak_guidance_is_raised_where_several_concepts_are_erased_at_once(bench):
    plan = bench.plan(ask(guidance_scale=1.1), bench.erasure(["simba", "nala"]))
    assert (plan.request.guidance_scale, len(plan.warnings)) == (7.5, 1)


@pytest.mark.parametrize("facts", [{"guidance_scale": 0}, {"embeds_guidance": True}])
def test_a_model_that_runs_unguided_gets_guidance_where_erasure_relies_on_it(bench, facts):
    turbo = copy.copy(bench.model)
    turbo.facts = replace(turbo.facts, **facts)
    engine, simba = Engine(turbo, bench.store), bench.targets["simba"]
    named, described = (
        engine.plan(ask(guidance_scale=None), Erasure((target,))).plan
        for target in (simba, replace(simba, negated=True))
    )
    assert named.turns == ((PlannedRow(1, ("simba",)),),)
    assert (named.request.negative_prompt, named.warnings) == ("", ())
    assert described.turns == ((PlannedRow(2, ("simba",)), PlannedRow(-1, negative=True)),)
    assert described.request.negative_prompt == "Simba"


def test_truncation_gives_a_warning_from_the_first_token_lost(bench):
    full = "fox " * 75
    assert bench.plan(ask(full, negative_prompt=full), Erasure()).warnings == ()
    assert bench.plan(ask(full + "owl"), Erasure()).warnings == (
        "The prompt was truncated: the model reads 75 of its 76 tokens.",
    )
    (warning,) = bench.plan(ask(negative_prompt=full), bench.erasure(["simba"])).warnings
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
