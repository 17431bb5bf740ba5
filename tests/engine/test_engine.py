"""The step loop: refusals, order, memory and threads."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.engine.random_weights import random_adapter, stored
from dyme import demo
from dyme.engine.engine import Engine
from dyme.engine.scheduler import Priority
from dyme.erasure.selection import Erasure, Target
from dyme.errors import BadRequest
from dyme.models import memory
from dyme.models.schedulers import Sampler
from dyme.request import Request
from dyme_adapters.adapter import Adapter, Factors
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.store import ADAPTER, Store
from tests.engine.bench import ask, distance, finished, join


@pytest.mark.parametrize(
    ("param", "value"),
    [
        ("width", 36),
        ("height", 0),
        ("steps", 0),
        ("steps", 1000),
        ("guidance_scale", -1),
        ("guidance_scale", math.nan),
        ("scheduler", "heun"),
        ("seed", -1),
        ("seed", 2**63),
        ("prompt", "a \ud83e"),
        ("negative_prompt", "\udc00"),
    ],
)
def test_a_bad_request_names_its_field_and_joins_nothing(bench, param, value):
    engine = bench.engine()
    with pytest.raises(BadRequest, match=f"^{param} ") as refusal:
        join(engine, replace(ask(), **{param: value}))
    assert (refusal.value.param, engine.scheduler.running) == (param, {})


def missing(bench, adapter):
    return "0" * 64


def corrupt(bench, adapter):
    digest = bench.store.put_adapter(adapter)
    bench.store.bucket.put(ADAPTER.format(digest), adapter.to_bytes()[:-1] + b"\1")
    return digest


def for_another_model(bench, adapter):
    manifest = replace(adapter.manifest, fingerprint="f" * 64)
    return bench.store.put_adapter(Adapter(manifest, adapter.layers))


def with_keys_that_match_no_layer(bench, adapter):
    layers = {f"unet.{path}": factors for path, factors in adapter.layers.items()}
    return bench.store.put_adapter(Adapter(adapter.manifest, layers))


def of_the_wrong_width(bench, adapter):
    layers = {path: Factors(down[:, 1:], up) for path, (down, up) in adapter.layers.items()}
    return bench.store.put_adapter(Adapter(adapter.manifest, layers))


@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (missing, "has no adapters/"),
        (corrupt, "is corrupt"),
        (for_another_model, "another model"),
        (with_keys_that_match_no_layer, "no layer of this model"),
        (of_the_wrong_width, "wrong shape"),
    ],
)
def test_an_unusable_adapter_is_refused_while_others_are_served(bench, spoil, cause, direct):
    engine = bench.engine()
    other = join(engine, ask(steps=2), bench.erasure(["nala"]))
    engine.scheduler.step()
    target = Target("kovu", "Kovu", spoil(bench, random_adapter(bench.model, "Kovu")), direct)
    with pytest.raises(AdapterRefused, match=cause):
        join(engine, ask(), Erasure((bench.targets["nala"], target)))
    assert [run.step for run in finished(engine, other)] == [other.sequence.steps]


def test_a_request_that_overflows_is_a_fault_and_spoils_no_other_in_its_batch(bench):
    adapter = random_adapter(bench.model, "Zira")
    huge = {p: Factors(*(np.float32(1e30) * m for m in f)) for p, f in adapter.layers.items()}
    engine, target = bench.engine(), stored(Adapter(adapter.manifest, huge), bench.store)
    work = [(ask(), Erasure((target,))), (ask(), bench.erasure(["nala"])), (ask(), Erasure())]
    broken, erased, bare = bench.model.decode([run.latents for run in engine.run_all(work)])
    assert (broken.image, broken.fault) == (None, "nan")
    assert distance(erased.image, bench.draw(ask(), ["nala"])) <= 1
    assert distance(bare.image, bench.plain(ask())) <= 1


def test_run_all_keeps_the_order_asked_for_and_the_batch_within_its_room(bench):
    engine, steps, crowds = bench.engine(max_rows=6), [5, 1, 3, 1, 2, 4, 1], []

    step = engine.scheduler.step
    engine.scheduler.step = lambda: (step(), crowds.append(engine.scheduler.last_batch))
    runs = engine.run_all((ask(steps=n, scheduler="ddim"), Erasure()) for n in steps)
    assert [(run.step, run.steps) for run in runs] == [(n, n) for n in steps]
    assert max(crowds) == 6


def test_ddim_takes_just_the_steps_asked_for_and_none_at_a_negative_time(model):
    for steps in range(1, 151):
        times = Sampler(copy.deepcopy(model.schedulers.own), steps).times
        assert (len(times), min(times) >= 0) == (steps, True)


def limit_memory(monkeypatch, model, most_rows, error):
    """The rows of each pass from now on. `most_rows` says how many fit, given the latents."""
    predict, passes = model.predict, []

    def limited(latents, times, rows):
        passes.append(len(rows))
        if len(rows) > most_rows(latents):
            raise error
        return predict(latents, times, rows)

    monkeypatch.setattr(model, "predict", limited)
    return passes


def cpu_out_of_memory():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    return failure.value


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, MemoryError, cpu_out_of_memory])
def test_out_of_memory_halves_the_pass_and_changes_no_image(bench, monkeypatch, error):
    requests, pair = [ask(seed=seed, scheduler="ddim") for seed in range(3)], ["simba", "nala"]
    expected = [bench.draw(request, pair, max_branches=2) for request in requests]
    passes = limit_memory(monkeypatch, bench.model, lambda latents: 3, error())
    engine = bench.engine(max_rows=12, max_branches=2)
    runs = [join(engine, request, bench.erasure(pair)) for request in requests]
    engine.scheduler.step()
    assert not engine.scheduler.has_room
    runs = finished(engine, *runs)
    assert passes == [12, 6, *[3] * 12]
    assert all(distance(bench.image(r), e) <= 1 for r, e in zip(runs, expected, strict=True))


def test_a_lone_request_that_runs_out_of_memory_only_halves_the_limit_and_it_is_won_back(
    bench, monkeypatch
):
    monkeypatch.setattr(memory, "RECOVERY_PASSES", 3)
    room = [1]
    passes = limit_memory(monkeypatch, bench.model, lambda _: room[0], torch.OutOfMemoryError())
    engine = bench.engine(max_rows=8)
    list(engine.run_all([(ask(steps=1), Erasure())]))
    assert passes == [2, 1, 1]
    room[0] = 8
    list(
        engine.run_all((ask(seed=seed, steps=4, scheduler="ddim"), Erasure()) for seed in range(4))
    )
    assert passes[3:5] == [4, 4] and max(passes) == 8


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("a kernel failed")])
def test_a_size_that_cannot_run_fails_alone(bench, monkeypatch, error):
    expected = bench.draw(ask())
    limit_memory(monkeypatch, bench.model, lambda latents: 9 * (latents.shape[-1] < 8), error)
    engine = bench.engine()
    wide, usual = join(engine, ask(width=64)), join(engine, ask())
    assert bench.image(*finished(engine, usual)) == expected
    assert wide.exception(0) is error
    with pytest.raises(type(error)):
        list(engine.run_all([(ask(width=64), Erasure()), (ask(steps=9), Erasure())]))
    engine.scheduler.step()
    assert not engine.scheduler.running


def test_an_image_that_fails_a_pass_takes_none_of_its_size_with_it(bench, monkeypatch):
    expected, predict = bench.draw(ask()), bench.model.predict

    def fragile(latents, times, conditioning):
        if (conditioning.rows.guidance == 6.5).any():
            raise RuntimeError("a kernel failed")
        return predict(latents, times, conditioning)

    monkeypatch.setattr(bench.model, "predict", fragile)
    engine = bench.engine()
    guilty, innocent = join(engine, ask(guidance_scale=6.5)), join(engine, ask())
    assert distance(bench.image(*finished(engine, innocent)), expected) <= 1
    assert isinstance(guilty.exception(0), RuntimeError)


def test_verification_gives_way_to_requests_in_each_turn_and_never_starves(bench):
    engine, order = bench.engine(max_rows=2), []
    plan = engine.plan(ask(steps=1, scheduler="ddim"), Erasure())

    def submit(name, *how):
        image = engine.scheduler.submit(plan, *how)
        image.add_done_callback(lambda _: order.append(name))
        return image

    images = [submit("verify", place, Priority.VERIFICATION) for place in range(3)]
    images += [submit("request", place) for place in range(2)]
    finished(engine, *images)
    assert order == ["request", "verify", "request", "verify", "verify"]


def test_decoding_out_of_memory_takes_fewer_pictures_at_once_and_then_tiles(model, monkeypatch):
    work = [
        (Request("a zebra", seed=1, width=side, height=side), Erasure()) for side in (96, 96, 192)
    ]
    latents = [run.latents for run in Engine(model, Store(demo.STORE)).run_all(work)]
    expected, decoder = model.decode(latents), model.decode.vae.decoder
    forward = decoder.forward

    def limited(latents):
        if latents[:, 0].numel() > 8 * 8:
            raise torch.OutOfMemoryError
        return forward(latents)

    monkeypatch.setattr(decoder, "forward", limited)
    monkeypatch.setattr(model.decode, "_limit", copy.copy(model.decode._limit))
    *small, tiled = model.decode(latents)
    assert all(distance(p.image, e.image) <= 1 for p, e in zip(small, expected, strict=False))
    assert [bool(picture.warnings) for picture in (*small, tiled)] == [False, False, True]
    assert np.abs(np.asarray(tiled.image, float) - expected[2].image).mean() < 8


def test_a_plan_runs_again_to_the_same_image_whatever_the_engines_settings(bench):
    request = ask(scheduler="euler-a", guidance_scale=2)
    (first,) = bench.engine().run_all([(request, bench.erasure(["simba", "nala", "timon"]))])
    other = bench.engine(max_branches=2, remove_names=False, relevance=9)
    (again,) = other.run_plans([other.load(first.plan)])
    assert bench.image(again) == bench.image(first)


def test_engines_on_several_threads_share_one_model(bench):
    work = [(ask(f"{n} foxes " * (n + 1), seed=n), list(bench.targets)[:n]) for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        together = list(threads.map(lambda job: bench.draw(*job), work))
    assert together == [bench.draw(*job) for job in work]
