"""The step loop: refusals, order, memory and threads."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.engine.random_weights import random_adapter, stored
from dyme.erasure.selection import Erasure, Target
from dyme.errors import BadRequest
from dyme_adapters.adapter import Adapter, Factors
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.store import ADAPTER
from tests.engine.bench import ask, distance


def finished(engine):
    runs = []
    while engine.running:
        runs += engine.step()
    return runs


@pytest.mark.parametrize(
    ("param", "value"),
    [
        ("width", 36),
        ("height", 0),
        ("steps", 0),
        ("steps", 1000),
        ("guidance_scale", -1),
        ("guidance_scale", math.nan),
        ("scheduler", "pndm"),
        ("seed", -1),
        ("seed", 2**63),
        ("prompt", "a \ud83e"),
        ("negative_prompt", "\udc00"),
    ],
)
def test_a_bad_request_names_its_field_and_joins_nothing(bench, param, value):
    engine = bench.engine()
    with pytest.raises(BadRequest, match=f"^{param} ") as refusal:
        engine.submit(replace(ask(), **{param: value}))
    assert (refusal.value.param, engine.running) == (param, [])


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
        (with_keys_that_match_no_layer, "no attention projection"),
        (of_the_wrong_width, "wrong shape"),
    ],
)
def test_an_unusable_adapter_is_refused_while_others_are_served(bench, spoil, cause, direct):
    engine = bench.engine()
    other = engine.submit(ask(steps=2), bench.erasure(["nala"]))
    engine.step()
    target = Target("kovu", "Kovu", spoil(bench, random_adapter(bench.model, "Kovu")), direct)
    with pytest.raises(AdapterRefused, match=cause):
        engine.submit(ask(), Erasure((bench.targets["nala"], target)))
    assert finished(engine) == [other]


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

    def work():
        for count in steps:
            crowds.append(len(engine.running))
            yield ask(steps=count), Erasure()

    assert [(run.step, run.steps) for run in engine.run_all(work())] == [(n, n) for n in steps]
    assert max(crowds) == 2


def test_ddim_takes_just_the_steps_asked_for_and_none_at_a_negative_time(model):
    for steps in range(1, 151):
        times = model.scheduler("ddim", steps).timesteps
        assert (len(times), times.min() >= 0) == (steps, True)


def limit_memory(monkeypatch, model, most_rows, error):
    predict, passes = model.predict, []

    def limited(latents, times, rows, owners):
        passes.append(len(rows))
        if len(rows) > most_rows:
            raise error
        return predict(latents, times, rows, owners)

    monkeypatch.setattr(model, "predict", limited)
    return passes


def cpu_out_of_memory():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    return failure.value


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, MemoryError, cpu_out_of_memory])
def test_out_of_memory_halves_the_pass_for_good_and_changes_no_image(bench, monkeypatch, error):
    requests, pair = [ask(seed=seed) for seed in range(3)], ["simba", "nala"]
    expected = [bench.draw(request, pair) for request in requests]
    passes = limit_memory(monkeypatch, bench.model, 3, error())
    engine = bench.engine()
    runs = [engine.submit(request, bench.erasure(pair)) for request in requests]
    engine.step()
    assert not engine.has_room
    finished(engine)
    assert passes == [12, 6, *[3] * 12]
    assert all(distance(bench.image(r), e) <= 1 for r, e in zip(runs, expected, strict=True))


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("a kernel failed")])
def test_a_step_that_cannot_run_raises_and_moves_no_request(bench, monkeypatch, error):
    limit_memory(monkeypatch, bench.model, 0, error)
    engine = bench.engine()
    run = engine.submit(ask())
    with pytest.raises(type(error)):
        engine.step()
    assert (run.step, engine.running) == (0, [run])


def test_engines_on_several_threads_share_one_model(bench):
    work = [(ask(f"{n} foxes " * (n + 1), seed=n), list(bench.targets)[:n]) for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        together = list(threads.map(lambda job: bench.draw(*job), work))
    assert together == [bench.draw(*job) for job in work]
