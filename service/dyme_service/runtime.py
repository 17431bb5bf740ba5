"""The workers of one process, around one loaded model. Importing this does not import torch."""

import asyncio
import gc
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

import structlog

from dyme_service.background import alongside, every
from dyme_service.releases.adoption import Adoption
from dyme_service.settings import WorkerRole
from dyme_service.wiring import Components
from dyme_service.workers.training.worker import TrainingWorker, trainer_for

if TYPE_CHECKING:
    from dyme.judge.judge import Judge
    from dyme.models.family import ModelFamily
    from dyme_service.workers.generation.step_loop import StepLoop

log = structlog.get_logger(__name__)


class WorkerRuntime:
    def __init__(
        self,
        components: Components,
        roles: Collection[WorkerRole],
        loaded: "tuple[ModelFamily, Judge | None] | None" = None,
    ) -> None:
        self._components, self._roles, self._loaded = components, roles, loaded
        self._steps: StepLoop | None = None
        self._idle: str | None = "The model is loading."

    def idle(self) -> str | None:
        return self._idle

    def broken(self) -> str | None:
        return "The engine fails every request." if self._steps and self._steps.broken else None

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        model, judge = self._loaded or await asyncio.to_thread(self._load)
        if judge is None:
            log.warning("no judge: the output guard is off, and adapters are published unverified")
        async with AsyncExitStack() as workers:
            if "generate" in self._roles:
                await workers.enter_async_context(self._generating(model, judge))
            if "train" in self._roles:
                await workers.enter_async_context(self._training(model, judge))
            log.info("working", roles=list(self._roles), model=model.facts.name)
            self._idle = None
            yield
            self._idle = "The worker is finishing its jobs, and will then stop."

    def _load(self) -> "tuple[ModelFamily, Judge | None]":
        from dyme.judge.judge import open_judge
        from dyme.models.loading import load_model

        settings = self._components.settings
        model = load_model(settings.model, settings.loading)
        judge = open_judge(settings.judge, model, self._components.store)
        gc.freeze()  # Or each full collection would stop every thread to walk all of torch.
        return model, judge

    @asynccontextmanager
    async def _generating(self, model: "ModelFamily", judge: "Judge | None") -> AsyncIterator[None]:
        from dyme.engine.engine import Engine
        from dyme_service.workers.generation.context import open_inference
        from dyme_service.workers.generation.image_task import ImageTask
        from dyme_service.workers.generation.worker import GenerationWorker

        components, settings = self._components, self._components.settings
        adoption = Adoption(
            components.policies, components.releases, model.facts.fingerprint, settings.composition
        )

        async def adopt() -> None:
            await asyncio.to_thread(adoption.run)

        # An embedded server that starts again takes up its own jobs without waiting out a lease.
        name = f"{socket.gethostname()}-{secrets.token_hex(4)}" if settings.redis else "embedded"
        engine = Engine(model, components.store, settings.engine)
        if settings.compile:
            await asyncio.to_thread(engine.compile)
        await asyncio.to_thread(adoption.start)
        with open_inference(
            engine, judge, settings, components.reviews, components.metrics
        ) as inference:
            self._steps = inference.steps
            new_task = partial(
                ImageTask,
                inference=inference,
                limits=settings,
                demand=components.demand,
                images=components.images,
                metrics=components.metrics,
            )
            worker = GenerationWorker(
                name,
                settings,
                inference,
                new_task,
                components.policies,
                components.leases,
                components.registry,
                components.wakeups,
                components.events,
                components.metrics,
            )
            async with alongside(every(1, adopt)), worker.working():
                yield

    @asynccontextmanager
    async def _training(self, model: "ModelFamily", judge: "Judge | None") -> AsyncIterator[None]:
        components, settings, stop = self._components, self._components.settings, threading.Event()

        def run() -> None:
            train = trainer_for(model, components.store, judge, settings.data / "checkpoints")
            TrainingWorker(
                components.policies,
                components.releases,
                components.demand,
                model.facts.fingerprint,
                settings.training,
                train,
                stop,
                judged=judge is not None,
            ).run()

        async def train() -> None:
            await asyncio.to_thread(run)

        async with alongside(every(10, train)):
            try:
                yield
            finally:
                stop.set()
