"""The step loop. Requests join and leave between steps. One thread drives an engine."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import torch

from dyme.engine.batch import Batch, Predictor
from dyme.engine.cache import AdapterCache
from dyme.engine.compiled import Compiled
from dyme.engine.loaded import LoadedAdapter
from dyme.engine.sequence import Run
from dyme.engine.settings import EngineSettings
from dyme.engine.steering import relevance_for
from dyme.erasure.selection import Erasure
from dyme.models.family import ModelFamily
from dyme.request import Request
from dyme_adapters.store import Store

POSITIONS_AT_ONCE = {"cuda": 32 * 64 * 64, "cpu": 4 * 64 * 64}
"""Latent positions in one forward pass: 32 rows of SD 1.4 on a GPU, and 4 on a CPU."""
MOST_ROWS = 96


class Engine:
    def __init__(
        self, model: ModelFamily, store: Store, settings: EngineSettings | None = None
    ) -> None:
        self.model, self.settings = model, settings or EngineSettings()
        self.adapters = AdapterCache(model, store, self.settings.cache_bytes)
        self.running: list[Run] = []
        self.last_batch = 0
        """The rows that the latest step ran."""
        native = model.facts.width * model.facts.height // model.decode.scale**2
        rows = max(1, min(MOST_ROWS, POSITIONS_AT_ONCE[model.device.type] // native))
        self.max_rows = self.settings.max_rows or rows
        """In one forward pass, at the model's native size."""
        self._positions = self.max_rows * native
        self._batches: dict[torch.Size, Batch] = {}
        self._predictor: Predictor = model.predict

    def compile(self, backend: Any = "inductor") -> None:
        """Spend minutes now for faster steps at the native size. Meant for a GPU."""
        self._predictor = Compiled(self.model, self.max_rows, backend)

    @property
    def has_room(self) -> bool:
        """Whether another request would share a forward pass, and not only slow the others."""
        return sum(len(run.rows) * _area(run) for run in self.running) < self._positions

    @torch.no_grad()
    def submit(self, request: Request, erasure: Erasure | None = None) -> Run:
        """Raises BadRequest, AdapterRefused or StoreError before anything has changed."""
        self.model.facts.check(request)
        erasure = erasure or Erasure()
        run = Run(self.adapters, request, erasure, self.fetch(erasure), self.settings)
        self.running.append(run)
        return run

    def fetch(self, erasure: Erasure) -> dict[str, LoadedAdapter]:
        """Any thread may call this ahead of `submit`, so that a slow store stalls no step."""
        adapters = {target.digest: self.adapters[target.digest] for target in erasure.targets}
        for target in erasure.targets:
            if not target.direct and relevance_for(erasure, self.settings):
                _ = adapters[target.digest].own_shift  # its first use runs the text encoder
        return adapters

    def cancel(self, run: Run) -> None:
        self.running = [other for other in self.running if other is not run]
        self._batches.pop(run.latents.shape, None)

    @torch.no_grad()
    def step(self) -> list[Run]:
        """Advance every running request by one step, and return those that are done."""
        by_size = defaultdict(list)
        for run in self.running:
            by_size[run.latents.shape].append(run)
        self.last_batch = sum(len(run.rows) for run in self.running)
        # No run moves until all have a prediction, so a failure leaves each where it was.
        predicted = [zip(runs, self._predict(runs), strict=True) for runs in by_size.values()]
        for run, predictions in chain(*predicted):
            run.advance(predictions)
        done = [run for run in self.running if run.step == run.steps]
        self.running = [run for run in self.running if run.step < run.steps]
        self._batches = {size: b for size, b in self._batches.items() if b.holds(by_size[size])}
        return done

    def run_all(self, work: Iterable[tuple[Request, Erasure]]) -> Iterator[Run]:
        """Finished runs, in the order asked for, with the batch kept full meanwhile."""
        waiting: list[Run] = []
        for request, erasure in work:
            waiting.append(self.submit(request, erasure))
            while not self.has_room:
                self.step()
            while waiting and waiting[0] not in self.running:
                yield waiting.pop(0)
        while self.running:
            self.step()
        yield from waiting

    def _predict(self, runs: list[Run]) -> tuple[torch.Tensor, ...]:
        """Out of memory, halve the forward pass, for good, and go on."""
        size, area = runs[0].latents.shape, _area(runs[0])
        while True:
            rows = max(1, min(self._positions // area, sum(len(run.rows) for run in runs)))
            try:
                if size not in self._batches or not self._batches[size].holds(runs):
                    self._batches[size] = Batch(runs, rows)
                return self._batches[size].predict(self._predictor)
            except (MemoryError, RuntimeError) as error:
                if rows == 1 or not _out_of_memory(error):
                    raise
                self._batches.clear()
                self._positions = rows // 2 * area


def _area(run: Run) -> int:
    return run.latents[0, 0].numel()


def _out_of_memory(error: Exception) -> bool:
    """torch has an error type for a GPU's memory, and only a message for the CPU's."""
    kinds = MemoryError | torch.OutOfMemoryError
    return isinstance(error, kinds) or "allocate memory" in str(error)
