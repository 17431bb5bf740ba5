"""Drives the engine from a thread of its own, admitting the images of all jobs in turn."""

import asyncio
import heapq
import itertools
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from dyme.engine.engine import Engine
from dyme.engine.sequence import LoadedPlan, Sequence
from dyme.erasure.selection import Erasure
from dyme.request import Request
from dyme_service.metrics import Metrics

RETEST_SECONDS = 5


@dataclass(eq=False)
class Denoising:
    """One image that waits for room in the batch, or is in it."""

    loaded: LoadedPlan
    sequence: Sequence | None = None
    """Its sequence in the engine, once that has taken it."""
    outcome: Future[Sequence] = field(default_factory=Future)

    async def finished(self) -> Sequence:
        """Wait for the last step. Cancelling the wait takes the image out of the batch."""
        return await asyncio.wrap_future(self.outcome)

    def end(self, outcome: Sequence | Exception) -> None:
        if not self.outcome.set_running_or_notify_cancel():
            return
        if isinstance(outcome, Exception):
            self.outcome.set_exception(outcome)
        else:
            self.outcome.set_result(outcome)


class StepLoop:
    """Calls `Engine.submit` while the batch has room, and `Engine.step` while it has images."""

    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._engine, self._metrics = engine, metrics
        self._waiting: list[tuple[int, int, Denoising]] = []
        self._running: dict[Sequence, Denoising] = {}
        self._turn, self._arrivals = 0, itertools.count()
        self._stopping = False
        self.broken = False
        """The engine fails even the plainest request, so the fault is not a job's."""
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._loop, name="step loop", daemon=True)

    def __enter__(self) -> "StepLoop":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def submit(self, loaded: LoadedPlan, index: int) -> Denoising:
        """Queue a job's image number `index`. It waits that many turns, so jobs share the batch."""
        image = Denoising(loaded)
        with self._changed:
            heapq.heappush(self._waiting, (self._turn + 1 + index, next(self._arrivals), image))
            self._changed.notify()
        return image

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._stopping or self._waiting or self._running,
                    RETEST_SECONDS if self.broken else None,
                )
            if self._stopping:
                return
            if self.broken and not self._running:
                self._test_engine()
            for sequence in [s for s, image in self._running.items() if image.outcome.cancelled()]:
                self._engine.cancel(sequence)
                del self._running[sequence]
            while self._waiting and self._engine.has_room:
                self._admit()
            if self._running:
                self._step()

    def _admit(self) -> None:
        with self._changed:
            self._turn, _, image = heapq.heappop(self._waiting)
        if image.outcome.cancelled():
            return
        try:
            image.sequence = self._engine.submit(image.loaded)
        except Exception as error:
            image.end(error)
        else:
            self._running[image.sequence] = image

    def _step(self) -> None:
        ended = [(each, self._running.pop(each)) for each in self._engine.step()]
        self._metrics.batch_size.observe(self._engine.last_batch)
        if not self._running and any(sequence.error for sequence, _ in ended):
            self._test_engine()
        for sequence, image in ended:
            image.end(sequence.error or sequence)

    def _test_engine(self) -> None:
        """Run the first step of an empty prompt, while no image is running."""
        try:
            sequence = self._engine.submit(self._engine.plan(Request(""), Erasure()))
            self._engine.step()
            self._engine.cancel(sequence)
            self.broken = sequence.error is not None
        except Exception:
            self.broken = True
