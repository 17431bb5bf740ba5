"""The forward pass, compiled for a few batch sizes and, on a GPU, replayed as CUDA graphs.

Text and adapters are copied into buffers of a fixed shape, so no request causes a recompilation.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from dyme.models.conditioning import Conditioning, RowBatch
from dyme.models.family import ModelFamily, Output
from dyme.models.layers import Merged

WARM_UP_CALLS = 3
"""The calls that PyTorch advises before a CUDA graph is captured."""


class Compiled:
    """The compiled denoiser. Other sizes, and adapters on q or self-attention, run uncompiled."""

    @torch.no_grad()
    def __init__(self, model: ModelFamily, max_rows: int, backend: Any) -> None:
        self._model = model
        noise = model.noise(0, model.facts.width, model.facts.height)
        self._latents = model.with_blank_context(noise).repeat(max_rows, 1, 1, 1)
        self._times = noise.new_zeros(max_rows)
        self._rows = RowBatch.of([model.row(model.text.no_negative, 0)] * max_rows)
        paths = filter(None, [*model.cross_attention_layers("o"), model.pooled_layer])
        weights = {path: model.layers[path].weight for path in paths}
        self._changes = {path: w.new_zeros(max_rows, *w.shape) for path, w in weights.items()}
        self._loaded: RowBatch | None = None

        forward = torch.compile(model.predict, backend=backend, dynamic=False)
        quarters = (max_rows * count // 4 for count in range(1, 5))
        sizes = {min(max(size, 2), max_rows) for size in (2, 4, *quarters)}
        pool = _graph_pool(model.device)
        self._passes: dict[int, Callable[[], Output]] = {}
        for size in sorted(sizes, reverse=True):
            inputs = self._latents[:size], self._times[:size], self._first(size)
            run = partial(model.full_pass, *inputs, forward)
            run()
            self._passes[size] = CudaGraph(run, pool, model.device) if pool else run

    def __call__(self, latents: Tensor, times: Tensor, conditioning: Conditioning) -> Output:
        count, rows = len(conditioning), conditioning.rows
        latents = self._model.with_blank_context(latents)  # Outside the graph: it may run the VAE.
        size = min((size for size in self._passes if size >= count), default=None)
        foreseen = {*rows.lora, *rows.merged} <= self._changes.keys() and not rows.styles
        foreseen &= rows.text.states.shape[1:] == self._rows.text.states.shape[1:]
        if size is None or not foreseen or latents.shape[1:] != self._latents.shape[1:]:
            return self._model.full_pass(latents, times, conditioning)
        if rows is not self._loaded:
            self._load(rows, count)
        self._latents[:count], self._times[:count] = latents, times
        return Output(*(each[:count].clone() for each in self._passes[size]()))

    def _first(self, size: int) -> Conditioning:
        rows, every = self._rows, torch.arange(size, device=self._model.device)
        merged = {path: Merged(every, change[:size]) for path, change in self._changes.items()}
        outputs = {path: output[:size] for path, output in rows.outputs.items()}
        return self._model.bind(
            RowBatch(rows.text[:size], rows.guidance[:size], {}, merged, outputs)
        )

    def _load(self, rows: RowBatch, count: int) -> None:
        """Copy a batch into the fixed buffers. Spare rows stay stale, as no row reads another."""
        self._loaded = None
        self._rows.text.pooled[:count], self._rows.guidance[:count] = (
            rows.text.pooled,
            rows.guidance,
        )
        for path, output in rows.outputs.items():
            self._rows.outputs[path][:count] = output
        for path, change in self._changes.items():
            delta = rows.lora.get(path)
            change[:count] = 0 if delta is None else delta.up @ delta.down
            if path in rows.merged:
                change.index_add_(0, *rows.merged[path])
        self._loaded = rows


class CudaGraph:
    """A function as a CUDA graph. Graphs share `pool`, so an output lasts until any replays."""

    def __init__(self, run: Callable[[], Output], pool: Any, device: torch.device) -> None:
        self._run = run  # A graph keeps only the addresses of its inputs. This keeps them alive.
        side, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_CALLS):
                run()
        torch.cuda.current_stream(device).wait_stream(side)
        with torch.cuda.device(device), torch.cuda.graph(self._graph, pool, side, "thread_local"):
            self._output = run()

    def __call__(self) -> Output:
        self._graph.replay()
        return self._output


def _graph_pool(device: torch.device) -> Any:
    """Memory for the CUDA graphs to share, or None on a device that has no such graphs."""
    return torch.cuda.graph_pool_handle() if device.type == "cuda" else None
