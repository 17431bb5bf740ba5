"""Continuous batching: everything that a device draws joins and leaves one batch, between steps."""

import heapq
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from enum import IntEnum

import torch

from dyme.engine.model_runner import ModelRunner, area
from dyme.engine.sequence import LoadedPlan, Sequence, Shape
from dyme.models.family import ModelFamily, Output

GPU_POSITIONS, CPU_POSITIONS = 32 * 64 * 64, 4 * 64 * 64
"""The default size of a forward pass in latent positions: 32 rows of SD 1.4 on a GPU, else 4."""
MAX_DEFAULT_ROWS = 96
"""Cap on the default number of rows in a forward pass, which only a small model reaches."""
RETEST_SECONDS = 5
"""How often a failed device is tried again."""


class Priority(IntEnum):
    """Which images of one turn join the batch first. Every turn comes, so nothing starves."""

    REQUEST = 0
    VERIFICATION = 1


class Denoising(Future[Sequence]):
    """The future of one image's last step. Cancelling it takes the image out of the batch."""

    def __init__(self, loaded: LoadedPlan) -> None:
        super().__init__()
        self.loaded = loaded
        self.sequence: Sequence | None = None

    def end(self, error: Exception | None) -> None:
        if not self.set_running_or_notify_cancel():
            return
        if error:
            self.set_exception(error)
        else:
            assert self.sequence
            self.set_result(self.sequence)


class Scheduler:
    """Admits waiting images to one model's batch in turn, and steps it. Any thread may submit."""

    def __init__(self, model: ModelFamily, max_rows: int | None = None) -> None:
        native = model.facts.width * model.facts.height // model.decode.scale**2
        positions = GPU_POSITIONS if model.device.type == "cuda" else CPU_POSITIONS
        self.max_rows = max_rows or max(1, min(MAX_DEFAULT_ROWS, positions // native))
        """The rows in one forward pass, at the model's native size."""
        self.runner = ModelRunner(model, self.max_rows * native)
        self.running: dict[Sequence, Denoising] = {}
        self.last_batch = 0
        """The number of rows that the latest step ran."""
        self.broken = False
        """Whether the device fails even the plainest request, so that the fault is no image's."""
        self._waiting: list[tuple[int, Priority, int, Denoising]] = []
        self._turn, self._arrivals = 0, itertools.count()
        self._changed, self._stepping = threading.Condition(), threading.Lock()
        self._probe: Callable[[], LoadedPlan] | None = None

    def submit(
        self, loaded: LoadedPlan, place: int = 0, priority: Priority = Priority.REQUEST
    ) -> Denoising:
        """Queue an image. The nth `place` of a job waits n turns, so that jobs share the batch."""
        image = Denoising(loaded)
        with self._changed:
            turn = self._turn + 1 + place
            heapq.heappush(self._waiting, (turn, priority, next(self._arrivals), image))
            self._changed.notify()
        return image

    def finish(self, image: Denoising) -> Sequence:
        """Wait for an image. This thread steps the batch, unless another is doing so."""
        while not image.done():
            if self._stepping.acquire(blocking=False):
                try:
                    self.step()
                finally:
                    self._stepping.release()
            else:
                wait([image], timeout=0.1)
        return image.result()

    @contextmanager
    def serving(
        self, probe: Callable[[], LoadedPlan], on_step: Callable[[int], None]
    ) -> Iterator[None]:
        """Step on a thread of its own while the block lasts, and tell `on_step` each batch's rows.

        After a failure, the plan from `probe` shows whether the device itself is `broken`.
        """
        self._probe, stop = probe, threading.Event()

        def loop() -> None:
            with self._stepping:
                while not stop.is_set():
                    self.step()
                    if self.last_batch:
                        on_step(self.last_batch)
                    with self._changed:
                        self._changed.wait_for(
                            lambda: stop.is_set() or self._waiting or self.running,
                            RETEST_SECONDS if self.broken else None,
                        )

        thread = threading.Thread(target=loop, name="scheduler", daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self._changed:
                stop.set()
                self._changed.notify()
            thread.join()

    @torch.no_grad()
    def step(self) -> None:
        """Admit what there is room for, advance every running image, and end the finished.

        A `fast` image also takes the shallow steps that follow, so every full pass has all images.
        """
        self.running = {s: image for s, image in self.running.items() if not image.cancelled()}
        while self._waiting and self.has_room:
            self._admit()
        self.last_batch = sum(len(sequence.rows) for sequence in self.running)
        for alike in self._by_size().values():
            self._advance(alike)
            while alike := [each for each in alike if each.is_shallow]:
                self._advance(alike)
        ended = {each: self.running.pop(each) for each in [*self.running] if each.done}
        if self._probe and not self.running and (self.broken or any(s.error for s in ended)):
            self.broken = self._fails(self._probe)
        self.runner.keep_only(self.running)
        for sequence, image in ended.items():
            image.end(sequence.error)

    @property
    def has_room(self) -> bool:
        """Whether another image would share a forward pass, and not only slow the others."""
        return sum(len(each.rows) * area(each) for each in self.running) < self.runner.limit.now

    def _admit(self) -> None:
        with self._changed:
            self._turn, _, _, image = heapq.heappop(self._waiting)
        if image.cancelled():
            return
        try:
            image.sequence = Sequence(image.loaded)
        except Exception as error:
            image.end(error)
        else:
            self.running[image.sequence] = image

    def _advance(self, alike: list[Sequence]) -> None:
        """Step sequences of one size. If their pass fails, each is tried alone."""
        outputs: list[Output] = []
        try:
            outputs = self.runner.predict(alike)
            for sequence, own in zip(alike, outputs, strict=True):
                sequence.advance(*own)
        except Exception as error:
            if len(alike) > 1 and not outputs:
                for sequence in alike:
                    self._advance([sequence])
            else:
                for sequence in alike:
                    sequence.error = error

    def _fails(self, probe: Callable[[], LoadedPlan]) -> bool:
        try:
            self._advance([sequence := Sequence(probe())])
        except Exception:
            return True
        return sequence.error is not None

    def _by_size(self) -> dict[Shape, list[Sequence]]:
        by_size = defaultdict(list)
        for sequence in self.running:
            by_size[sequence.shape].append(sequence)
        return by_size
