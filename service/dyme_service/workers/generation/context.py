"""A worker's equipment: the step loop, and beside it the decoder and the guard."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from dyme.engine.engine import Engine
from dyme.models.decoder import Picture
from dyme_service.metrics import Metrics
from dyme_service.policy.reviews import Reviews
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.settings import Settings
from dyme_service.workers.generation.batched import Batched
from dyme_service.workers.generation.guard import Guard
from dyme_service.workers.generation.step_loop import StepLoop

if TYPE_CHECKING:
    from dyme.judge.judge import Judge


@dataclass(frozen=True)
class InferenceContext:
    capabilities: WorkerCapabilities
    steps: StepLoop
    decode: Batched[Tensor, Picture]
    guard: Guard | None


@contextmanager
def open_inference(
    engine: Engine, judge: "Judge | None", settings: Settings, reviews: Reviews, metrics: Metrics
) -> Iterator[InferenceContext]:
    model = engine.model
    with (
        ThreadPoolExecutor(1, "postprocessing") as postprocessing,
        StepLoop(engine, metrics) as steps,
    ):
        guard = None
        if judge and settings.guard != "off":
            guard = Guard(judge, settings.guard == "enforce", reviews, metrics, postprocessing)
        capabilities = WorkerCapabilities(
            model.facts, settings.composition, judge.name if judge else None
        )
        yield InferenceContext(capabilities, steps, Batched(model.decode, postprocessing), guard)
