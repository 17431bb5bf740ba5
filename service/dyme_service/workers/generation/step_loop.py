"""Continuous batching. The engine has its own thread, and images join and leave between steps."""

import asyncio
import heapq
import itertools
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from dyme.engine.engine import Engine
from dyme.engine.sequence import Run
from dyme.erasure.selection import Erasure
from dyme.request import Request
from dyme_service.metrics import Metrics

RETEST_SECONDS = 5


@dataclass(eq=False)
class Denoising:
    request: Request
    erasure: Erasure
    run: Run | None = None
    """Set once the engine has taken it."""
    _outcome: Future[Run] = field(default_factory=Future)

    async def finished(self) -> Run:
        """Cancelling the wait takes the image out of the batch."""
        return await asyncio.wrap_future(self._outcome)

    def end(self, outcome: Run | Exception) -> None:
        if not self._outcome.set_running_or_notify_cancel():
            return
        if isinstance(outcome, Exception):
            self._outcome.set_exception(outcome)
        else:
            self._outcome.set_result(outcome)

    @property
    def cancelled(self) -> bool:
        return self._outcome.cancelled()


class StepLoop:
    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self.engine, self._metrics = engine, metrics
        self._waiting: list[tuple[int, int, Denoising]] = []
        self._running: dict[Run, Denoising] = {}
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

    def submit(self, request: Request, erasure: Erasure, index: int) -> Denoising:
        """A job's image number `index` waits that many turns, so jobs share a full engine."""
        image = Denoising(request, erasure)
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
            for run in [run for run, image in self._running.items() if image.cancelled]:
                self._remove(run)
            while self._waiting and self.engine.has_room:
                self._admit()
            if self._running:
                self._step()

    def _admit(self) -> None:
        with self._changed:
            self._turn, _, image = heapq.heappop(self._waiting)
        if image.cancelled:
            return
        try:
            image.run = self.engine.submit(image.request, image.erasure)
        except Exception as error:
            image.end(error)
        else:
            self._running[image.run] = image

    def _step(self) -> None:
        try:
            finished = self.engine.step()
        except Exception as error:  # Nothing says whose fault it was, so they all leave.
            failed = [self._remove(run) for run in list(self._running)]
            self._test_engine()
            for image in failed:
                image.end(error)
            return
        self._metrics.batch_size.observe(self.engine.last_batch)
        for run in finished:
            self._running.pop(run).end(run)

    def _test_engine(self) -> None:
        try:
            self.engine.submit(Request("", steps=1), Erasure())
            self.engine.step()
            self.broken = False
        except Exception:
            self.broken = True
        for run in list(self.engine.running):
            self.engine.cancel(run)

    def _remove(self, run: Run) -> Denoising:
        self.engine.cancel(run)
        return self._running.pop(run)
