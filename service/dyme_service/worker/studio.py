"""A worker's equipment: the step loop, and beside it the decoder and the guard."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from dyme.engine.engine import Engine
from dyme.models.decoder import Picture
from dyme_service.jobs.roster import Ability
from dyme_service.services import Services
from dyme_service.worker.batched import Batched
from dyme_service.worker.guard import Guard
from dyme_service.worker.step_loop import StepLoop

if TYPE_CHECKING:
    from dyme.judge.judge import Judge


@dataclass(frozen=True)
class Studio:
    ability: Ability
    steps: StepLoop
    decode: Batched[Tensor, Picture]
    guard: Guard | None


@contextmanager
def open_studio(services: Services, engine: Engine, judge: "Judge | None") -> Iterator[Studio]:
    settings, desk, metrics = services.settings, services.desk, services.metrics
    model = engine.model
    with ThreadPoolExecutor(1, "darkroom") as darkroom, StepLoop(engine, metrics) as steps:
        guard = None
        if judge and settings.guard != "off":
            guard = Guard(judge, settings.guard == "enforce", desk, metrics, darkroom)
        ability = Ability(model.facts, settings.composition, judge.name if judge else None)
        yield Studio(ability, steps, Batched(model.decode, darkroom), guard)
