"""What a generating worker's images share: the step loop, the decoder and the judge."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass

from torch import Tensor

from dyme.engine.engine import Engine
from dyme.models.decoder import Picture
from dyme_service.metrics import Metrics
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.settings import Settings
from dyme_service.workers.batched import Batched
from dyme_service.workers.generation.step_loop import StepLoop
from dyme_service.workers.look import Look


@dataclass(frozen=True)
class InferenceContext:
    """One worker's model and judge, each behind a call that batches the images of all its jobs."""

    capabilities: WorkerCapabilities
    engine: Engine
    steps: StepLoop
    decode: Batched[Tensor, Picture]
    look: Look | None
    """Says which listed concepts an image shows. None while the guard is off."""


@contextmanager
def open_inference(
    engine: Engine, look: Look | None, thread: Executor, settings: Settings, metrics: Metrics
) -> Iterator[InferenceContext]:
    """Run the step loop's thread while the block lasts. Decoding shares the judge's `thread`."""
    model = engine.model
    with StepLoop(engine, metrics) as steps:
        guard = None if settings.guard == "off" else look
        judge, matcher = look.judge if look else None, guard.matcher if guard else None
        capabilities = WorkerCapabilities(
            model.facts, settings.composition, judge, settings.guard, matcher
        )
        yield InferenceContext(capabilities, engine, steps, Batched(model.decode, thread), guard)
