"""The composition root: every collaborator of a process, short of a model, built from settings."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from dyme.concepts.semantic.embedder import load_embedder
from dyme_adapters.bucket import Bucket
from dyme_adapters.store import Store
from dyme_service.audit.log import AuditLog
from dyme_service.auth.keys import Keys
from dyme_service.auth.sessions import Sessions
from dyme_service.background import alongside, every
from dyme_service.checks.near_copies import NearCopies
from dyme_service.checks.receipts import CheckReceipts
from dyme_service.checks.service import Checks
from dyme_service.db.database import Database, database_url
from dyme_service.evidence.report import Evidence
from dyme_service.health import Health, Reason
from dyme_service.jobs.clearance import Clearance
from dyme_service.jobs.events import JobEvents
from dyme_service.jobs.images import ImageStore
from dyme_service.jobs.inputs import InputStore
from dyme_service.jobs.inspection.queue import InspectionQueue
from dyme_service.jobs.inspection.registry import InspectionRegistry
from dyme_service.jobs.inspection.waiting import InspectionWaiter
from dyme_service.jobs.intake import JobIntake
from dyme_service.jobs.leases import JobLeases
from dyme_service.jobs.receipts import Receipts
from dyme_service.jobs.repository import JobRepository
from dyme_service.jobs.tracker import JobTracker
from dyme_service.jobs.wakeups import WakeupQueue, open_docket
from dyme_service.metrics import Metrics
from dyme_service.policy.licences import Licences
from dyme_service.policy.notices.pending_uploads import PendingUploads
from dyme_service.policy.notices.pictures import ReferencePictures
from dyme_service.policy.notices.service import Notices
from dyme_service.policy.policies import Policies
from dyme_service.policy.reviews import Reviews
from dyme_service.releases.concepts import Concepts
from dyme_service.releases.demand import Demand
from dyme_service.releases.in_force import Releases
from dyme_service.releases.losses import LostAdapters
from dyme_service.settings import Settings
from dyme_service.workers.maintenance import Maintenance
from dyme_service.workers.memory import MemoryTrim
from dyme_service.workers.registry import WorkerRegistry

THREADS = 128
"""Threads for calls that wait on the database or the store, so one outage stalls nothing else."""


class Components:
    """The parts of one process. Only the code that starts a process holds this."""

    def __init__(self, settings: Settings) -> None:
        """Migrate the database, and upload the list in `settings.concepts` if it is new."""
        self.settings, self.metrics = settings, Metrics()
        self._docket = open_docket(settings.redis)
        self.database = database = Database(database_url(settings.database, settings.data))
        database.migrate()
        self.store = Store(settings.store_url)
        self.audit = AuditLog(database)
        self.keys = Keys(database, settings.admin_key)
        self.sessions = Sessions(database, self.keys, settings.admin_key)
        self.receipts = Receipts(database)
        guard = "enforce" if settings.checks_only else settings.guard  # A check always looks.
        self.registry = WorkerRegistry(
            database, settings.judge != "none", guard, bool(settings.matcher_name)
        )

        embedder = load_embedder(settings.embedder)
        self.policies = policies = Policies(database, self.store.bucket, embedder)
        self.releases = Releases(policies, self.store)
        self.notices = Notices(
            policies, settings.list_limits, self.receipts.recent_prompts, self.releases.reuse
        )
        self.pictures = ReferencePictures(database)
        self.uploads = PendingUploads(database)
        self.licences = Licences(policies, self.keys.tenants)
        self.reviews = Reviews(policies, self.licences, self.receipts.recent_prompts)

        self.releases.on_erased.append(self.metrics.upload_to_erased.observe)
        self.lost_adapters = LostAdapters(self.releases, self.metrics.adapters_lost.inc)
        self.store.on_lost = self.lost_adapters.report
        self.demand = Demand(database)
        self.concepts = Concepts(policies, self.releases, self.registry.expected)
        self.evidence = Evidence(
            database,
            self.notices,
            self.concepts,
            self.releases,
            self.licences,
            self.audit,
            self.receipts,
            self.registry,
        )

        self.jobs = JobRepository(database)
        self.leases = JobLeases(database, settings.lease_seconds)
        self.wakeups = WakeupQueue(self._docket)
        self.events = JobEvents(self._docket, self.jobs)
        self.inspections = InspectionQueue(database, settings.lease_seconds)
        self.inspection_workers = InspectionRegistry(database, settings)
        waiter = InspectionWaiter(
            self.inspections, self.inspection_workers, self.events, settings.inspection_seconds
        )
        clearance = Clearance(self.inspections, self.inspection_workers)
        self.images = ImageStore(policies, self.jobs, Bucket(settings.images_url), clearance)
        self.tracker = JobTracker(
            self.jobs, self.images, self.events, waiter, settings.wait_seconds
        )
        self.check_receipts = CheckReceipts(database)
        self.near_copies = NearCopies(database)
        self.checks = Checks(
            settings, policies, self.images, waiter, self.near_copies, self.metrics
        )
        self.inputs = InputStore(Bucket(settings.images_url), settings)
        self.intake = JobIntake(
            settings,
            database,
            self.store,
            policies,
            self.demand,
            self.wakeups,
            self.inputs,
            self.registry.expected,
        )
        if settings.concepts:
            self.notices.upload_once(settings.concepts)

    def health(self, **reasons: Reason) -> Health:
        """The probes of this process, given what its own workers say of themselves."""
        workers = self.inspection_workers if self.settings.checks_only else self.registry
        return Health(
            self.policies,
            self.concepts,
            lambda: workers.live(),
            self.jobs,
            self.wakeups,
            self.images,
            self.metrics,
            self.registry.picture_warnings,
            **reasons,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect to Redis, listen for job events, and do this process's share of maintenance."""
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        maintenance = Maintenance(
            self.settings,
            self.jobs,
            self.images,
            self.inspections,
            self.wakeups,
            self.leases,
            self.registry,
            self.metrics,
            self.receipts,
            self.check_receipts,
            self.reviews,
        )
        prompt_seconds = self.settings.keep_prompt_seconds or 0
        async with (
            self._docket,
            alongside(
                every(1, self.events.listen),
                every(1, self.events.catch_up),
                every(1, maintenance.take_back_lost_jobs),
                every(1, maintenance.replace_lost_wakeups),
                every(2, MemoryTrim().trim),
                every(min(60, self.settings.keep_seconds / 2), maintenance.expire_images),
                every(min(60, max(1, prompt_seconds / 2)), maintenance.expire_prompts),
            ),
        ):
            yield
