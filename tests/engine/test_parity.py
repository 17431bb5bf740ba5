"""The engine against plain diffusers and peft, within 1/255 in every pixel."""

from dataclasses import replace
from itertools import cycle

import pytest
import torch

from benchmarks.engine.baselines import SCHEDULERS
from dyme.erasure.selection import Erasure
from tests.engine.bench import ask, distance, finished, join

THREE = ("simba", "nala", "timon")
ALL = (*THREE, "pumbaa", "zazu", "rafiki", "scar")
VISIBLY = 8


@pytest.mark.parametrize("scheduler", [None, "euler", "dpm++"])
def test_an_empty_subset_gives_the_image_of_plain_diffusers(any_bench, scheduler):
    request = ask(scheduler=scheduler, steps=4)
    image = any_bench.draw(request)
    assert distance(image, any_bench.plain(request)) <= 1
    if scheduler is None:
        assert distance(image, any_bench.draw(replace(request, seed=8))) > VISIBLY


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_so_does_each_scheduler_on_a_model_that_predicts_velocity(bench_of, scheduler):
    bench, request = bench_of("sd2"), ask(scheduler=scheduler)
    assert distance(bench.draw(request), bench.plain(request)) <= 1


def test_so_does_a_large_image(bench):
    request = ask(width=200, height=136, steps=1)
    assert distance(bench.draw(request), bench.plain(request)) <= 1


def test_so_do_a_negative_prompt_and_sides_that_halve_unevenly(any_bench):
    step = any_bench.model.facts.size_step
    request = ask(negative_prompt="an owl", width=5 * step, height=4 * step)
    assert distance(any_bench.draw(request), any_bench.plain(request)) <= 1


@pytest.mark.parametrize("guidance", [0.0, 0.5, 1.0])
def test_guidance_at_or_below_one_runs_the_conditional_row_alone(bench, guidance):
    request, engine = ask(guidance_scale=guidance, negative_prompt="an owl"), bench.engine()
    (run,) = engine.run_all([(request, bench.erasure())])
    assert engine.scheduler.last_batch == 1
    assert distance(bench.image(run), bench.plain(request)) <= 1


@pytest.mark.parametrize("concepts", [THREE, ALL], ids=["narrow", "wide"])
def test_fused_equals_peft_with_the_same_adapters_active(any_bench, concepts):
    image = any_bench.draw(ask(), concepts, "fused")
    assert distance(image, any_bench.peft.merge(ask(), concepts)) <= 1
    assert distance(image, any_bench.draw(ask(), concepts[1:], "fused")) > 1


def test_average_equals_lora_composite_written_with_peft(any_bench):
    image = any_bench.draw(ask(), THREE, "average")
    assert distance(image, any_bench.peft.composite(ask(), THREE)) <= 1
    assert distance(image, any_bench.draw(ask(), THREE, "fused")) > VISIBLY


def additive(sets):
    def formula(under):
        away, bare = under([])
        return torch.stack([away, bare + sum(under(each)[1] - bare for each in sets)])

    return formula


def test_additive_adds_each_sets_difference(any_bench):
    request = ask(negative_prompt="an owl", guidance_scale=8)
    expected = any_bench.peft(request, additive([["simba", "timon"], ["nala"]]))
    assert distance(any_bench.draw(request, THREE, max_branches=2), expected) <= 1


@pytest.mark.parametrize("strength", [0.5, 500])
def test_the_contrast_pushes_along_what_the_adapter_changed_up_to_its_limit(bench, strength):
    def formula(under):
        (away, bare), erased = under([]), under(["simba"])[1]
        push = strength * (erased - bare)
        peak = push.square().mean(0).max().sqrt()
        limited.append(bool(peak > 1))
        return torch.stack([away, erased + push / peak.clamp(min=1) / ask().guidance_scale])

    limited, target = [], replace(bench.targets["simba"], contrast=strength)
    (run,) = bench.engine().run_all([(ask(), Erasure((target,)))])
    assert distance(bench.image(run), bench.peft(ask(), formula)) <= 1
    assert distance(bench.image(run), bench.draw(ask(), ["simba"])) > 1
    assert all(limited) == (strength > 1)


@pytest.mark.parametrize(
    ("max_branches", "sets", "rows"),
    [(1, [THREE], 2), (3, [[concept] for concept in THREE], 5), (9, [[c] for c in THREE], 5)],
)
def test_additive_deals_the_subset_into_at_most_max_branches_sets(bench, max_branches, sets, rows):
    engine = bench.engine(max_branches=max_branches, remove_names=False)
    (run,) = engine.run_all([(ask(), bench.erasure(THREE))])
    assert engine.scheduler.last_batch == rows
    assert distance(bench.image(run), bench.peft(ask(), additive(sets))) <= 1


def test_by_default_a_subset_of_any_width_is_one_set_beside_the_bare_negative_row(bench):
    (rows,) = bench.plan(ask(), bench.erasure(bench.targets)).turns
    assert [len(row.concepts) for row in rows] == [len(bench.targets), 0]


def test_switch_runs_one_adapter_a_step_in_turn(any_bench):
    request, turns = ask(steps=4), cycle(THREE)
    expected = any_bench.peft(request, lambda under: under([next(turns)]))
    assert distance(any_bench.draw(request, THREE, "switch"), expected) <= 1
    assert distance(any_bench.draw(request, THREE[::-1], "switch"), expected) > 1


@pytest.mark.parametrize("max_rows", [3, 96])
def test_a_request_gives_the_same_image_alone_and_in_a_mixed_batch(any_bench, max_rows):
    side = 3 * any_bench.model.facts.size_step
    work = [
        (ask(steps=4), (), "additive"),
        (ask("a fox", seed=1, scheduler="euler-a"), THREE, "additive"),
        (ask("an owl", seed=2, steps=2, width=side), ("nala",), "additive"),
        (ask(seed=3, scheduler="dpm++", negative_prompt="snow"), ALL, "fused"),
        (ask("a crab", seed=4, guidance_scale=1), THREE[:2], "average"),
        (ask(seed=5, steps=2), THREE, "switch"),
    ]
    engine, runs = any_bench.engine(max_rows=max_rows), []
    leaver = join(engine, ask("a bee", steps=9), any_bench.erasure(ALL))
    for joiners in (work[:3], work[3:5], work[5:]):
        runs += [join(engine, request, any_bench.erasure(*how)) for request, *how in joiners]
        engine.scheduler.step()
    leaver.cancel()
    runs = finished(engine, *runs)
    assert leaver.sequence.step == 3
    for run, alone in zip(runs, work, strict=True):
        assert distance(any_bench.image(run), any_bench.draw(*alone)) <= 1
