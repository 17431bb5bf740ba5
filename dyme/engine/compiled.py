"""The forward pass, compiled for a few batch sizes and, on a GPU, replayed as CUDA graphs.

Text and adapters are copied into buffers of a fixed shape, so no request causes a recompilation.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from dyme.models.conditioning import Conditioning, Merged
from dyme.models.family import ModelFamily

WARM_UP_CALLS = 3


class Compiled:
    """Other image sizes, and adapters on q or on self-attention, take the ordinary path."""

    @torch.no_grad()
    def __init__(self, model: ModelFamily, max_rows: int, backend: Any) -> None:
        self._model = model
        noise = model.noise(0, model.facts.width, model.facts.height)
        self._latents = noise.repeat(max_rows, 1, 1, 1)
        self._times = noise.new_zeros(max_rows)
        self._rows = Conditioning.of([model.no_negative] * max_rows)
        weights = {path: model.layers[path].weight for path in model.cross_attention_layers("o")}
        self._changes = {path: w.new_zeros(max_rows, *w.shape) for path, w in weights.items()}
        self._loaded: Conditioning | None = None

        forward = torch.compile(model.row_unet, backend=backend, dynamic=False)
        quarters = (max_rows * count // 4 for count in range(1, 5))
        sizes = {min(max(size, 2), max_rows) for size in (2, 4, *quarters)}
        pool = torch.cuda.graph_pool_handle() if model.device.type == "cuda" else None
        self._passes: dict[int, Callable[[], Tensor]] = {}
        for size in sorted(sizes, reverse=True):
            run = partial(forward, self._latents[:size], self._times[:size], self._first(size))
            run()
            self._passes[size] = _captured(run, pool) if pool else run

    def __call__(
        self, latents: Tensor, times: Tensor, rows: Conditioning, owners: Tensor
    ) -> Tensor:
        count = len(rows)
        size = min((size for size in self._passes if size >= count), default=None)
        foreseen = {*rows.lora, *rows.merged} <= self._changes.keys()
        if size is None or not foreseen or latents.shape[1:] != self._latents.shape[1:]:
            return self._model.predict(latents, times, rows, owners)
        if rows is not self._loaded:
            self._load(rows)
        self._latents[:count], self._times[:count] = latents[owners], times[owners]
        return self._passes[size]()[:count].clone()

    def _first(self, size: int) -> Conditioning:
        every = torch.arange(size, device=self._model.device)
        return Conditioning(
            {path: output[:size] for path, output in self._rows.text.items()},
            {},
            self._rows.pooled[:size],
            merged={path: Merged(every, change[:size]) for path, change in self._changes.items()},
        )

    def _load(self, rows: Conditioning) -> None:
        """Spare rows keep what they held. No row reads another, so they do no harm."""
        count, self._loaded = len(rows), None
        self._rows.pooled[:count] = rows.pooled
        for path, output in rows.text.items():
            self._rows.text[path][:count] = output
        for path, change in self._changes.items():
            delta = rows.lora.get(path)
            change[:count] = 0 if delta is None else delta.up @ delta.down
            if path in rows.merged:
                change.index_add_(0, *rows.merged[path])
        self._loaded = rows


def _captured(run: Callable[[], Tensor], pool: Any) -> Callable[[], Tensor]:
    """The graphs share `pool`, so an output lasts only until the next replay."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UP_CALLS):
            run()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
        output = run()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay
