"""What a generating worker's images share: the step loop, the decoder and the judge."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from PIL.Image import Image
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.judge.judge import Judge
from dyme.models.decoder import Picture
from dyme_service.metrics import Metrics
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.settings import Settings
from dyme_service.workers.generation.batched import Batched
from dyme_service.workers.generation.step_loop import StepLoop

Hits = Mapping[str, float]
"""The judge's scores over its threshold, by concept id."""
Question = tuple[Image, Sequence[Concept]]


@dataclass(frozen=True)
class InferenceContext:
    """One worker's model and judge, each behind a call that batches the images of all its jobs."""

    capabilities: WorkerCapabilities
    engine: Engine
    steps: StepLoop
    decode: Batched[Tensor, Picture]
    look: Batched[Question, Hits] | None
    """Says which of some concepts an image shows. None while the guard is off."""


@contextmanager
def open_inference(
    engine: Engine, judge: Judge | None, settings: Settings, metrics: Metrics
) -> Iterator[InferenceContext]:
    """Run the step loop's thread, and one for decoding and judging, while the block lasts."""
    model = engine.model
    with ThreadPoolExecutor(1, "postprocessing") as thread, StepLoop(engine, metrics) as steps:
        look = Batched(partial(_look, judge), thread) if judge and settings.guard != "off" else None
        capabilities = WorkerCapabilities(
            model.facts, settings.composition, judge.name if judge else None, settings.guard
        )
        yield InferenceContext(capabilities, engine, steps, Batched(model.decode, thread), look)


def _look(judge: Judge, batch: list[Question]) -> list[Hits]:
    """Judge a batch, in one call for all the tenants that have the same licences."""
    found: dict[int, Hits] = {}
    for concepts in {id(concepts): concepts for _, concepts in batch}.values():
        places = [place for place, (_, own) in enumerate(batch) if own is concepts]
        hits = judge.hits([batch[place][0] for place in places], concepts)
        found.update(zip(places, hits, strict=True))
    return [found[place] for place in range(len(batch))]
