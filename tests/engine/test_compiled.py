"""The compiled path's logic, through torch's tracer with no code generation."""

import torch

from tests.engine.bench import ask, distance


def test_no_request_recompiles_and_each_gets_its_uncompiled_image(bench_of):
    bench, graphs, calls = bench_of("sdxl"), [], []

    def backend(graph, _):
        graphs.append(graph)
        return lambda *inputs: calls.append(graph) or graph(*inputs)

    engine = bench.engine(max_rows=2)
    engine.compile(backend)
    assert len(graphs) == 1, "the forward pass is traced whole"
    for request, concepts, composition, compiled in [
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
        assert bool(calls) == compiled
    assert len(graphs) == 1
    torch.compiler.reset()
