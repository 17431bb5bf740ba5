"""The `fast` speed: which steps are shallow, and what a fast image may and may not depend on."""

from dataclasses import replace

import pytest
import torch
from diffusers import UNet2DConditionModel
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.engine.shapes import SD1, small
from dyme.demo.detector import detect
from dyme.engine.forecast import Forecast
from dyme.erasure.reuse import Reuse
from dyme.erasure.selection import Erasure
from dyme.models.conditioning import RowBatch
from dyme.models.deep_features import UNetFeatures
from dyme.models.schedulers import NAMED
from tests.engine.bench import FAMILIES, NAMES, ask, distance, finished, join


def fast(prompt="Simba and a zebra", **fields):
    return ask(prompt, **{"steps": 10, "speed": "fast", "guidance_scale": 3.5} | fields)


@given(st.integers(1, 300))
def test_the_first_and_last_steps_are_full_and_a_long_run_is_two_thirds_shallow(steps):
    shallow = Reuse().shallow_steps(steps)
    assert shallow <= set(range(1, steps - 1))
    assert steps - len(shallow) == min(steps, max(7, round(steps / 3)))


def test_a_forecast_repeats_one_value_and_carries_on_a_share_of_the_latest_slope():
    forecast = Forecast(0.5)
    forecast.add(0, torch.tensor(100.0))
    assert forecast.at(2) == 100
    forecast.add(3, torch.tensor(1.0))
    forecast.add(5, torch.tensor(9.0))
    assert [forecast.at(step) for step in (6, 7)] == [11, 13]


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_a_shallow_pass_on_its_own_steps_features_gives_the_full_passs_prediction(bench_of, family):
    bench = bench_of(family)
    engine, model = bench.engine(), bench.model
    image = join(engine, fast(), bench.erasure(["scar"]))
    engine.scheduler.step()
    row, time = image.sequence.rows[:1], torch.tensor([image.sequence.time])
    inputs = image.sequence.model_input, time, model.bind(RowBatch.of(row))
    full = model.full_pass(*inputs)
    assert torch.allclose(model.shallow_pass(*inputs, full.features)[0], full[0], atol=1e-4)
    assert not torch.allclose(model.shallow_pass(*inputs, -full.features)[0], full[0], atol=1e-2)


@torch.no_grad()
def test_a_unet_with_no_mid_block_reads_its_deep_features_too():
    unet = UNet2DConditionModel(**small(SD1).unet | {"mid_block_type": None}).eval()
    inputs, kept, cut = (torch.randn(1, 4, 4, 4), 5, torch.randn(1, 3, 32)), [], UNetFeatures()
    full = cut.recording(unet, kept)(*inputs).sample
    assert torch.allclose(cut.shallow(unet, *kept)(*inputs).sample, full, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_image_does_not_depend_on_the_speeds_or_adapters_that_it_is_batched_with(
    bench_of, family
):
    bench = bench_of(family)
    work = [
        (fast(), ["simba"]),
        (fast(speed="exact", steps=4), ["simba"]),
        (fast(steps=13), []),
        (fast("Nala, Zazu and Scar", seed=1), ["nala", "zazu", "scar"]),
    ]
    engine, images = bench.engine(), []
    for request, concepts in work:  # Each joins a step later than the one before.
        images.append(join(engine, request, bench.erasure(concepts)))
        engine.scheduler.step()
    for (request, concepts), run in zip(work, finished(engine, *images), strict=True):
        assert distance(bench.image(run), bench.draw(request, concepts)) <= 1


@pytest.mark.parametrize("composition", ["additive", "average", "fused"])
@pytest.mark.parametrize("concepts", [["simba"], [name.lower() for name in NAMES]])
def test_only_a_row_with_adapters_runs_at_a_shallow_step_on_its_own_features(
    bench, monkeypatch, composition, concepts
):
    model, recorded, reused = bench.model, [], []
    full_pass, shallow_pass = model.full_pass, model.shallow_pass

    def full(latents, times, rows):
        output = full_pass(latents, times, rows)
        recorded.append(output.features)
        return output

    def shallow(latents, times, rows, features):
        reused.append((len(rows), bool(rows.rows.lora or rows.rows.merged), features))
        return shallow_pass(latents, times, rows, features)

    monkeypatch.setattr(model, "full_pass", full)
    monkeypatch.setattr(model, "shallow_pass", shallow)
    bench.draw(fast(steps=20, scheduler="ddim"), concepts, composition)
    assert len(recorded) == 7
    assert [each[:2] for each in reused] == [(1, True)] * 13
    first, *others = recorded[0]
    assert reused[0][2][0].equal(first)
    assert not any(first.equal(other) for other in others)


@pytest.mark.parametrize("scheduler", NAMED)
def test_a_fast_image_is_nearer_its_exact_one_than_another_seeds(bench_of, scheduler):
    bench, request = bench_of("demo"), fast("a pizza", steps=20, scheduler=scheduler)
    others = replace(request, speed="exact"), replace(request, speed="exact", seed=8)
    quick, exact, other = bench.engine().run_all((r, Erasure()) for r in (request, *others))
    assert 0 < quick.latents.dist(exact.latents) < other.latents.dist(exact.latents) / 2


@pytest.mark.parametrize(("steps", "scheduler"), [(4, "lcm"), (9, "pndm")])  # PNDM makes 18 calls.
def test_few_steps_draw_the_same_image_at_both_speeds(bench_of, steps, scheduler):
    asked = (fast(steps=steps, scheduler=scheduler, speed=each) for each in ("fast", "exact"))
    assert distance(*(bench_of("demo").draw(request) for request in asked)) == 0


def test_twice_the_models_guidance_takes_more_full_steps_and_keeps_its_pictures(bench_of):
    bench, settings = bench_of("demo"), {"steps": 25, "scheduler": "dpm++", "guidance_scale": 7.5}
    work = [(fast("a zebra", seed=seed, **settings), Erasure()) for seed in range(12)]
    runs = list(bench.engine().run_all(work))
    assert len(runs[0].plan.reuse.shallow_steps(25)) == 13
    assert all("zebra" in shown for shown in detect([bench.image(run) for run in runs]))


def test_a_request_that_names_no_speed_gets_the_operators_and_one_that_does_keeps_its_own(bench):
    def planned(asked, **settings):
        plan = bench.plan(fast(speed=asked), Erasure(), **settings)
        return plan.request.speed, plan.reuse is not None

    assert planned(None) == planned("exact", speed="fast") == ("exact", False)
    assert planned("fast") == planned(None, speed="fast") == ("fast", True)


def test_an_adapter_that_has_not_passed_at_fast_is_drawn_exact_and_the_reply_says_so(bench):
    targets = bench.targets["simba"], replace(bench.targets["nala"], holds_fast=False)
    plan = bench.plan(fast("Simba and Nala"), Erasure(targets))
    assert (plan.request.speed, plan.reuse) == ("exact", None)
    assert "the erasure of Nala has not passed verification at fast" in plan.warnings[-1]


def test_switch_is_drawn_exact_as_a_shallow_step_would_skip_an_adapters_turn(bench):
    plan = bench.plan(fast("Simba and Nala"), bench.erasure(["simba", "nala"], "switch"))
    assert (plan.reuse, "switch needs every step" in plan.warnings[-1]) == (None, True)


def test_a_plan_replays_by_its_own_schedule(bench):
    engine = bench.engine()
    plan = engine.plan(fast(steps=20), bench.erasure(["simba"])).plan
    plans = plan, plan, replace(plan, reuse=Reuse(full_share=0.5))
    first, again, retuned = engine.run_plans(map(engine.load, plans))
    assert torch.allclose(first.latents, again.latents, atol=1e-3)
    assert not torch.allclose(first.latents, retuned.latents, atol=1e-3)


@pytest.mark.parametrize("family", ["sd1", "flux-dev"])
def test_no_schedulers_step_reads_a_value_back_from_the_device(bench_of, family):
    schedulers = bench_of(family).model.schedulers
    for name in schedulers.names:
        sampler = schedulers.get(name, 4).copy()
        latents = torch.ones(1, 4, 2, 2, device="meta")  # It has no values, so a read would raise.
        for at in range(len(sampler.times)):
            latents = sampler.step(latents, at, sampler.scaled(latents, at), torch.Generator())
        assert latents.is_meta
