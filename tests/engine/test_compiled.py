"""The compiled path's logic, through torch's tracer with no code generation."""

import gc
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import MagicMock

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from benchmarks.engine.random_weights import family_of, random_pipeline
from benchmarks.engine.shapes import CROSS_DOWN, FEW_WORDS, SHAPES, UP, small
from dyme.engine import compiled
from dyme.models.conditioning import RowBatch
from tests.engine.bench import ask, distance


def test_no_request_recompiles_and_each_gets_its_uncompiled_image(bench_of):
    bench, graphs, calls = bench_of("sdxl"), [], []

    def backend(graph, _):
        graphs.append(graph)
        return lambda *inputs: calls.append(graph) or graph(*inputs)

    engine = bench.engine(max_rows=2)
    engine.compile(backend)
    assert len(graphs) == 1, "the forward pass is traced whole"
    for request, concepts, composition, is_compiled in [
        (ask(), ["simba", "nala", "pumbaa", "zazu"], "fused", True),
        (ask(), ["simba", "nala", "timon"], "additive", True),
        (ask("a fox", guidance_scale=1), [], "additive", True),
        (ask(), ["rafiki", "timon"], "switch", True),
        (ask(), ["scar"], "fused", False),
        (ask(width=40), ["simba"], "additive", False),
    ]:
        calls.clear()
        (run,) = engine.run_all([(request, bench.erasure(concepts, composition))])
        assert distance(bench.image(run), bench.draw(request, concepts, composition)) <= 1
        assert bool(calls) == is_compiled
    assert len(graphs) == 1
    torch.compiler.reset()


def test_all_that_a_cuda_graph_reads_lasts_as_long_as_the_graph(monkeypatch):
    """A CUDA graph keeps addresses, not tensors. Here CUDA is a mock, and the trace is real."""
    shape, read, traced = small(SHAPES["sd1"], FEW_WORDS), [], []
    inpainting = {"in_channels": 9, "block_out_channels": [16], "mid_block_type": None}
    inpainting |= {"down_block_types": [CROSS_DOWN], "up_block_types": [UP]}
    model = family_of(random_pipeline(replace(shape, unet=shape.unet | inpainting)))

    def backend(graph, _):
        def run(*inputs):
            read.extend(StorageWeakRef(each.untyped_storage()) for each in inputs)
            return graph(*inputs)

        traced.extend(graph.graph.nodes)
        return run

    cuda = MagicMock()
    monkeypatch.setattr(compiled, "torch", SimpleNamespace(**vars(torch) | {"cuda": cuda}))
    monkeypatch.setattr(compiled, "_graph_pool", lambda device: cuda.graph_pool_handle())
    predictor = compiled.Compiled(model, 2, backend)
    graph = cuda.CUDAGraph.return_value
    rows = model.bind(RowBatch.of([model.row(model.text.no_negative, 1)]))
    for side in range(2, 12):  # More sizes than the model keeps blank inpainting inputs for.
        predictor(torch.zeros(1, 4, side, 4), torch.zeros(1), rows)
    assert graph.replay.call_count == 1, "at the native size"
    predictor(torch.zeros(1, 9, 4, 4), torch.zeros(1), rows)
    assert graph.replay.call_count == 2, "and for an edit"
    gc.collect()
    assert read and not any(storage.expired() for storage in read)
    # The VAE would encode a blank picture at every step, from host memory that is then freed.
    assert not any("vae" in str(node.target) for node in traced)
    torch.compiler.reset()
