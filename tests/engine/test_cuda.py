"""What only a GPU can show."""

import gc

import numpy as np
import pytest
import torch

from benchmarks.engine.shapes import SHAPES
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme_adapters.release import Release
from dyme_training.settings import TrainSettings
from dyme_training.trainer import Trainer
from tests.engine.bench import Bench, ask, distance, finished, join

pytestmark = pytest.mark.cuda


@pytest.fixture(params=["demo", *SHAPES])
def half(request, bench_of, tmp_path):
    folder = bench_of(request.param).folder
    return Bench(load_model(str(folder), LoadOptions("float16")), folder, tmp_path)


def test_float16_is_no_further_from_float32_than_plain_float16_diffusers(half):
    exact = Bench(
        load_model(str(half.folder), LoadOptions("float32")),
        half.folder,
        half.store.bucket.location,
    )
    exact.model.noise = half.model.noise  # a seed gives other noise in another dtype
    ours = theirs = 0.0
    for request in (ask(seed=seed, steps=12) for seed in range(16)):
        truth = np.asarray(exact.draw(request), float)
        ours += np.abs(np.asarray(half.draw(request)) - truth).mean()
        theirs += np.abs(np.asarray(half.plain(request)) - truth).mean()
    assert ours <= theirs


def test_training_steps_in_float16_move_the_adapter_and_keep_it_finite(half):
    hierarchy = Hierarchy([Concept(("Kiara",)), Concept(("Kion",))])
    # Loss scaling skips its first few steps, while it finds its scale.
    trainer = Trainer(half.model, half.store, None, TrainSettings(steps=12, batch=4))
    (batch,) = trainer.train(hierarchy, Release(half.model.facts.fingerprint), hierarchy.leaves)
    layers = half.store.adapter(batch["kiara"].digest).layers
    ups = [layers[path].up for path in half.model.cross_attention_layers("o")]  # they start at zero
    assert all(up.any() and np.isfinite(up).all() for up in ups)


def test_the_engine_recovers_from_really_running_out_of_memory(bench):
    requests = [ask(seed=seed, steps=2, width=512, height=512) for seed in range(32)]
    expected = bench.draw(requests[0], ["simba"])

    def crowd():
        engine = bench.engine(max_rows=10**6)
        runs = [join(engine, request, bench.erasure(["simba"])) for request in requests]
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        return engine, runs, torch.cuda.memory_reserved()

    engine, _, _ = crowd()
    engine.scheduler.step()
    needed = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    engine, runs, idle = crowd()
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction((idle + needed / 2) / torch.cuda.mem_get_info()[1])
    try:
        runs = finished(engine, *runs)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert distance(bench.image(runs[0]), expected) <= 1


def test_cuda_graphs_give_the_uncompiled_image_as_adapters_change(bench):
    engine = bench.engine(max_rows=4)
    engine.compile()
    gc.collect()
    # These take the place of any small tensor that was freed, such as an index that a graph reads.
    _filler = [torch.zeros(4, dtype=torch.long, device=bench.model.device) for _ in range(4096)]
    for concepts in (["simba", "nala", "zazu"], [], ["timon"]):
        (run,) = engine.run_all([(ask(), bench.erasure(concepts))])
        assert distance(bench.image(run), bench.draw(ask(), concepts)) <= 1
    torch.compiler.reset()
