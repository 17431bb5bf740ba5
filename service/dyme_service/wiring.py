"""Everything that a process is made of, short of a model, wired together from its settings."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass

from docket import Docket

from dyme.concepts.semantic.embedder import load_embedder
from dyme_adapters.bucket import Bucket
from dyme_adapters.store import Store
from dyme_service.background import alongside, every
from dyme_service.db.database import Database, database_url
from dyme_service.jobs.events import JobEvents
from dyme_service.jobs.images import ImageStore
from dyme_service.jobs.intake import JobIntake
from dyme_service.jobs.leases import JobLeases
from dyme_service.jobs.receipts import Receipts
from dyme_service.jobs.repository import JobRepository
from dyme_service.jobs.tracker import JobTracker
from dyme_service.jobs.wakeups import WakeupQueue, open_docket
from dyme_service.metrics import Metrics
from dyme_service.policy.desk import Desk, open_desk
from dyme_service.settings import Settings
from dyme_service.workers.maintenance import Maintenance
from dyme_service.workers.registry import WorkerRegistry

THREADS = 128
"""For calls that wait on the database or the store. An outage of one must not hold up the other."""


@dataclass(frozen=True)
class Services:
    settings: Settings
    desk: Desk
    intake: JobIntake
    tracker: JobTracker
    repository: JobRepository
    images: ImageStore
    wakeups: WakeupQueue
    events: JobEvents
    receipts: Receipts
    registry: WorkerRegistry
    leases: JobLeases
    metrics: Metrics
    docket: Docket

    @classmethod
    def open(cls, settings: Settings) -> "Services":
        """Migrates the database, and uploads the list in `settings.concepts` if it is new."""
        docket = open_docket(settings.redis)
        database = Database(database_url(settings.database, settings.data))
        database.migrate()
        receipts, registry, repository = (
            Receipts(database),
            WorkerRegistry(database),
            JobRepository(database),
        )
        desk = open_desk(
            database,
            Store(settings.store_url),
            embedder=load_embedder(settings.embedder),
            limits=settings.list_limits,
            admin_key=settings.admin_key,
            recent_prompts=receipts.recent_prompts,
        )
        if settings.concepts:
            desk.notices.upload_once(settings.concepts)
        metrics = Metrics()
        desk.releases.on_erased.append(metrics.upload_to_erased.observe)
        wakeups, events = WakeupQueue(docket), JobEvents(docket, repository)
        images = ImageStore(desk.policies, repository, Bucket(settings.images_url))
        intake = JobIntake(
            settings, database, desk.store, desk.policies, desk.demand, wakeups, registry.expected
        )
        tracker = JobTracker(repository, images, events, settings.wait_seconds)
        leases = JobLeases(database, settings.lease_seconds)
        return cls(
            settings,
            desk,
            intake,
            tracker,
            repository,
            images,
            wakeups,
            events,
            receipts,
            registry,
            leases,
            metrics,
            docket,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connected to Redis, listening for news, and doing this process's share of the upkeep."""
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        maintenance = Maintenance(
            self.settings,
            self.repository,
            self.images,
            self.wakeups,
            self.leases,
            self.registry,
            self.metrics,
        )
        async with (
            self.docket,
            alongside(
                every(1, self.events.listen),
                every(1, self.events.catch_up),
                every(1, maintenance.take_back_lost_jobs),
                every(1, maintenance.replace_lost_wakeups),
                every(min(60, self.settings.keep_seconds / 2), maintenance.expire_images),
            ),
        ):
            yield
