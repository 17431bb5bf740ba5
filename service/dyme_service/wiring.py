"""The composition root: every collaborator of a process, short of a model, built from settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import starmap

from dyme.concepts.semantic.embedder import load_embedder
from dyme.marking.marker import Marker
from dyme_adapters.bucket import Bucket
from dyme_adapters.store import Store
from dyme_service.audit.log import AuditLog
from dyme_service.auth.keys import Keys
from dyme_service.auth.sessions import Sessions
from dyme_service.background import alongside, every
from dyme_service.checks import Checks
from dyme_service.db.database import Database, database_url
from dyme_service.evidence.earlier import Matches
from dyme_service.evidence.report import Evidence
from dyme_service.health import Health, Reason
from dyme_service.jobs.decoding import Decoder
from dyme_service.jobs.events import JobEvents
from dyme_service.jobs.inputs import InputStore
from dyme_service.jobs.inspections import Inspections
from dyme_service.jobs.intake import JobIntake
from dyme_service.jobs.job import GENERATE
from dyme_service.jobs.queue import JobQueue
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.jobs.tracker import JobTracker
from dyme_service.jobs.wakeups import Wakeups
from dyme_service.metrics import Metrics
from dyme_service.origins import Origins
from dyme_service.policy.licences import Licences
from dyme_service.policy.notices.pending_uploads import PendingUploads
from dyme_service.policy.notices.pictures import ReferencePictures
from dyme_service.policy.notices.seals import seal_earlier_notices
from dyme_service.policy.notices.service import Notices
from dyme_service.policy.policies import Policies
from dyme_service.policy.reviews.service import Reviews
from dyme_service.policy.users import Users
from dyme_service.receipts.checks import CheckReceipts
from dyme_service.receipts.clearance import Clearance
from dyme_service.receipts.images import ImageStore
from dyme_service.receipts.near_copies import NearCopies
from dyme_service.receipts.repository import Receipts
from dyme_service.receipts.searches import Searches
from dyme_service.releases.concepts import Concepts
from dyme_service.releases.conversion import convert_releases
from dyme_service.releases.demand import Demand
from dyme_service.releases.in_force import Releases
from dyme_service.releases.losses import LostAdapters
from dyme_service.settings import Settings
from dyme_service.threads import ReleasingExecutor
from dyme_service.workers.maintenance import Maintenance

THREADS = 128
"""Threads for calls that wait on the database or the store, so one outage stalls nothing else."""


class Components:
    """The parts of one process. Only the code that starts a process holds this."""

    def __init__(self, settings: Settings, is_worker: bool = False) -> None:
        """Migrate the database, and upload the list in `settings.concepts` if it is new."""
        self.settings, self.metrics = settings, Metrics()
        self.marker = marker = Marker.load(*settings.marking)
        self.wakeups = wakeups = Wakeups(settings.redis)
        self.database = database = Database(database_url(settings.database, settings.data))
        database.migrate()
        self.store = Store(settings.store_url)
        convert_releases(database, self.store)
        seal_earlier_notices(database)
        self.audit = AuditLog(database, marker.signer)
        self.keys = Keys(database, settings.admin_key)
        self.sessions = Sessions(database, self.keys, settings.admin_key)
        self.receipts = Receipts(database)
        self.registry = registry = WorkerRegistry(database, settings)
        self.jobs = queue = JobQueue(database, settings.lease_seconds)

        embedder = load_embedder(settings.embedder, server=True)
        self.policies = policies = Policies(database, self.store.bucket, embedder)
        self.releases = Releases(policies, self.store)
        self.notices = Notices(
            policies, settings.list_limits, queue.recent_prompts, self.releases.reuse
        )
        self.pictures = ReferencePictures(database)
        self.uploads = PendingUploads(database)
        self.licences = Licences(policies, self.keys.tenants)
        self.reviews = Reviews(policies, self.licences, queue.recent_prompts, registry.encoders)

        self.releases.on_erased.append(self.metrics.upload_to_erased.observe)
        self.lost_adapters = LostAdapters(self.releases, self.metrics.adapters_lost.inc)
        self.store.on_lost = self.lost_adapters.report
        self.demand = Demand(database)
        self.concepts = Concepts(policies, self.releases, registry.expected)
        self.searches, self.users = Searches(database, settings.lease_seconds), Users(database)
        self.matches = Matches(self.searches, policies, self.licences, registry)
        self.evidence = Evidence(
            database,
            self.notices,
            self.concepts,
            self.licences,
            self.audit,
            self.receipts,
            registry,
            self.matches,
            settings.checks_only,
        )

        self.events = events = JobEvents(wakeups.dockets[GENERATE], queue)
        self.inspections = inspections = Inspections(
            settings, policies, queue, registry, wakeups, events
        )
        bucket = Bucket(settings.images_url)
        self.decoder = decoder = Decoder(settings.picture_limits)
        self.images, self.inputs = ImageStore(queue, bucket), InputStore(bucket, decoder, settings)
        self.clearance = Clearance(queue, self.images, inspections, registry)
        self.tracker = JobTracker(queue, events, self.clearance.cleared, settings.wait_seconds)
        self.check_receipts = CheckReceipts(database)
        self.near_copies = NearCopies(database)
        origins = Origins(database, self.near_copies, marker.signer)
        self.checks = Checks(
            settings, policies, self.images, decoder, inspections, registry, origins, self.metrics
        )
        self.intake = JobIntake(
            settings, queue, self.store, policies, self.demand, wakeups, self.inputs, registry
        )
        # These two modes load nothing, so they are recorded before the first notice.
        if settings.upstream:
            upstream = settings.upstream_facts.fingerprint
            self.releases.serve(upstream, settings.composition, settings.judge != "none")
        # A fleet that draws can have workers, or an API process, that only check.
        elif settings.checks_only and not (is_worker or (settings.redis and registry.live())):
            self.releases.serve("")
        if settings.concepts:
            self.notices.upload_once(settings.concepts)

    def health(self, **reasons: Reason) -> Health:
        """The probes of this process, given what its own workers say of themselves."""
        return Health(
            self.policies,
            self.concepts,
            self.registry,
            self.jobs,
            self.wakeups,
            self.images,
            self.metrics,
            self.settings,
            **reasons,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect to Redis, listen for job events, and do this process's share of maintenance."""
        asyncio.get_running_loop().set_default_executor(ReleasingExecutor(THREADS))
        maintenance = Maintenance(
            self.settings,
            self.jobs,
            self.images,
            self.wakeups,
            self.registry,
            self.metrics,
            self.reviews,
            self.searches,
        )
        chores = [(1, self.events.listen), (1, self.events.catch_up), *maintenance.chores()]
        async with self.wakeups.connected(), alongside(*starmap(every, chores)):
            yield
