"""The workers of one process, around one model or none. Importing this does not import torch."""

import asyncio
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Collection
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

import structlog

from dyme.blame import PhraseResponses
from dyme_service.background import alongside, every, on_thread
from dyme_service.health import Health
from dyme_service.jobs.inspections import JUDGE
from dyme_service.releases.adoption import Adoption
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.settings import WorkerRole
from dyme_service.wiring import Components
from dyme_service.workers.inspection import SLOTS, InspectionWorker
from dyme_service.workers.loader import ModelLoader
from dyme_service.workers.look import Look
from dyme_service.workers.review_pictures import ReviewPictures
from dyme_service.workers.search import Searcher
from dyme_service.workers.summaries import Summaries
from dyme_service.workers.training.worker import TrainingWorker, trainer_for
from dyme_service.workers.upstream import Upstream
from dyme_service.workers.warm_up import BACKGROUND_SECONDS, WarmUp
from dyme_training.pending import uncalibrated

if TYPE_CHECKING:
    from dyme.detection.detector import Detector
    from dyme.engine.scheduler import Scheduler
    from dyme.models.family import ModelFamily
    from dyme_service.workers.generation.drawer import Drawer
    from dyme_service.workers.loader import Loaded

log = structlog.get_logger(__name__)


class WorkerRuntime:
    """Loads the model, unless it is given one, and runs a worker for each of `roles` on it."""

    def __init__(
        self, components: Components, roles: Collection[WorkerRole], loaded: "Loaded | None" = None
    ) -> None:
        self._components, self._roles, self._loaded = components, roles, loaded
        self._loader = ModelLoader(components.settings, components.store, components.pictures.png)
        # An embedded server that starts again takes up its own jobs without waiting out a lease.
        own = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._name = own if components.settings.redis else "embedded"
        self._scheduler: Scheduler | None = None
        self._warm_up: WarmUp | None = None
        self._redelivery = asyncio.Lock()
        self._stopping = False
        self.started = False

    def health(self) -> Health:
        return self._components.health(broken=self.broken, idle=self.idle, delay=self.delay)

    def idle(self) -> str | None:
        """Why no job is being taken, if none is."""
        if self._stopping:
            return "The worker is finishing its jobs, and will then stop."
        return None if self.started else self._loader.stage

    def delay(self) -> str | None:
        """Why a job or a check would be kept waiting, if it would. This reads the policy."""
        policy = self._components.policies.current()
        return self._warm_up.preparation().delay(policy) if self._warm_up else None

    def broken(self) -> str | None:
        """Why the process should be restarted, if it should."""
        if self._stopping and not self.started:
            return "The process is stopping, before its model was ready."
        if self._scheduler and self._scheduler.broken:
            return "The engine fails every request."
        return None

    async def run(self, workers: AsyncExitStack, until: Awaitable[object]) -> None:
        """Load and work, stopping as soon as `until` finishes. Closing `workers` drains them."""
        stop, load = asyncio.ensure_future(until), asyncio.create_task(self._load())
        try:
            await asyncio.wait([stop, load], return_when=asyncio.FIRST_COMPLETED)
            if not stop.done():
                await self._start(workers, *load.result())
            await stop
        finally:
            self._stopping = True
            stop.cancel()
            load.cancel()

    async def _load(self) -> "Loaded":
        return self._loaded or await self._loader.load()

    async def _start(
        self, workers: AsyncExitStack, model: "ModelFamily | None", judge: "Detector | None"
    ) -> None:
        self._loader.stage = "The model is loaded, and the workers are starting."
        settings = self._components.settings
        if judge is None and not settings.checks_only:
            log.warning("no judge: the output guard is off, and no adapter is verified")
        if "generate" in self._roles:
            await self._start_jobs(workers, model, judge)
        if model and "train" in self._roles:
            await workers.enter_async_context(self._training(model, judge))
        log.info("working", roles=list(self._roles), model=model.facts.name if model else None)
        self.started = True

    async def _start_jobs(
        self, workers: AsyncExitStack, model: "ModelFamily | None", judge: "Detector | None"
    ) -> None:
        """Start the inspecting worker, the generating one if anything draws, and their chores."""
        components, settings = self._components, self._components.settings
        facts = model.facts if model else settings.upstream_facts if settings.upstream else None
        look = None
        if judge:
            look = Look(judge, facts.fingerprint if facts else None, components.database)
            workers.callback(look.close)
        self._warm_up = warm_up = WarmUp(components.policies, look)
        await workers.enter_async_context(self._inspecting(look, warm_up).working())
        if facts:
            opened = self._engine(model, judge) if model else self._upstream(look)
            drawer = await workers.enter_async_context(opened)
            await workers.enter_async_context(self._generating(drawer, look, warm_up))
        chores = [every(0.5, warm_up.warm_up)]
        if look:
            summaries = Summaries(components.searches, look.detector)
            searcher = Searcher(components.policies, components.searches, look)
            chores += [
                every(10, ReviewPictures(components.policies, look).embed_reviews),
                every(BACKGROUND_SECONDS, warm_up.take_in_backgrounds),
                every(BACKGROUND_SECONDS, on_thread(summaries.renew_summaries)),
                every(0.5, searcher.search_earlier_pictures),
            ]
        await workers.enter_async_context(alongside(*chores))

    def _inspecting(self, look: Look | None, warm_up: WarmUp) -> InspectionWorker:
        components, settings = self._components, self._components.settings
        return InspectionWorker(
            name=self._name,
            redelivery=self._redelivery,
            slots=SLOTS,
            offer=JUDGE if look else None,
            settings=settings,
            policies=components.policies,
            queue=components.jobs,
            registry=components.registry,
            wakeups=components.wakeups,
            events=components.events,
            metrics=components.metrics,
            look=look,
            images=components.images,
            decoder=components.decoder,
            preparation=warm_up.preparation,
        )

    @asynccontextmanager
    async def _engine(
        self, model: "ModelFamily", judge: "Detector | None"
    ) -> AsyncIterator["Drawer"]:
        from dyme.engine.engine import Engine
        from dyme_service.workers.generation.engine_drawer import open_engine

        components, settings = self._components, self._components.settings
        adoption = Adoption(
            components.policies, components.releases, model.facts.fingerprint, settings.composition
        )
        engine = Engine(model, components.store, settings.engine, settings.loras)
        if settings.compile:
            self._loader.stage = "The model is being compiled."
            await asyncio.to_thread(engine.compile)
        await asyncio.to_thread(adoption.start, judge is not None)
        with open_engine(engine, components.metrics) as drawer:
            self._scheduler = engine.scheduler
            async with alongside(every(1, on_thread(adoption.run))):
                yield drawer

    @asynccontextmanager
    async def _upstream(self, look: Look | None) -> AsyncIterator["Drawer"]:
        from dyme_service.workers.generation.upstream_drawer import UpstreamDrawer

        settings = self._components.settings
        async with aclosing(Upstream(settings)) as client:
            yield UpstreamDrawer(
                client, look.responses if look else PhraseResponses(None), settings
            )

    @asynccontextmanager
    async def _generating(
        self, drawer: "Drawer", look: Look | None, warm_up: WarmUp
    ) -> AsyncIterator[None]:
        from dyme_service.workers.generation.image_task import ImageTask
        from dyme_service.workers.generation.worker import GenerationWorker

        components, settings = self._components, self._components.settings
        judge = look.detector.name if look else None
        capabilities = WorkerCapabilities(
            drawer.facts, settings.composition, judge, settings.guard, settings.weights
        )
        new_task = partial(
            ImageTask,
            worker=capabilities,
            drawer=drawer,
            look=look,
            settings=settings,
            demand=components.demand,
            reviews=components.reviews,
            images=components.images,
            inputs=components.inputs,
            marker=components.marker,
            metrics=components.metrics,
        )
        worker = GenerationWorker(
            name=self._name,
            redelivery=self._redelivery,
            slots=settings.concurrency or drawer.slots,
            offer=drawer.facts.fingerprint,
            settings=settings,
            policies=components.policies,
            queue=components.jobs,
            registry=components.registry,
            wakeups=components.wakeups,
            events=components.events,
            metrics=components.metrics,
            capabilities=capabilities,
            drawer=drawer,
            new_task=new_task,
            is_delayed=warm_up.delayed,
        )
        async with alongside(every(0.1, worker.publish_progress)), worker.working():
            yield

    @asynccontextmanager
    async def _training(
        self, model: "ModelFamily", judge: "Detector | None"
    ) -> AsyncIterator[None]:
        components, settings, stop = self._components, self._components.settings, threading.Event()
        facts, checkpoints = model.facts, settings.data / "checkpoints"
        unmeasured = None
        if judge:
            unmeasured = partial(uncalibrated, judge=judge.fingerprint, steps=facts.steps)

        def train() -> None:
            TrainingWorker(
                components.policies,
                components.releases,
                components.demand,
                facts.fingerprint,
                settings.training,
                trainer_for(model, components.store, judge, checkpoints, self._scheduler),
                stop,
                judged=judge is not None,
                unmeasured=unmeasured,
            ).run()

        find_lost_adapters = on_thread(components.lost_adapters.scan, facts.fingerprint)
        async with alongside(every(10, on_thread(train)), every(10, find_lost_adapters)):
            try:
                yield
            finally:
                stop.set()
