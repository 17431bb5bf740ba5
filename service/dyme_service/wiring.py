"""The composition root: every collaborator of a process, short of a model, built from settings."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from inspect import signature
from itertools import starmap
from typing import Any, TypeVar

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

T = TypeVar("T")
THREADS = 128
"""Threads for calls that wait on the database or the store, so one outage stalls nothing else."""


class Components:
    """The parts of one process. Only the code that starts a process holds this."""

    def __init__(self, settings: Settings, is_worker: bool = False) -> None:
        """Migrate the database, and upload the list in `settings.concepts` if it is new."""
        self.settings, self.metrics = settings, Metrics()
        self.marker = marker = Marker.load(*settings.marking)
        self.wakeups = Wakeups(settings.redis)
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
        self.matches = self.build(Matches)
        self.evidence = self.build(Evidence, checks_only=settings.checks_only)

        self.events = JobEvents(self.wakeups.dockets[GENERATE], queue)
        self.inspections = self.build(Inspections)
        bucket = Bucket(settings.images_url)
        self.decoder = decoder = Decoder(settings.picture_limits)
        self.images, self.inputs = ImageStore(queue, bucket), InputStore(bucket, decoder, settings)
        self.clearance = self.build(Clearance)
        self.tracker = JobTracker(queue, self.events, self.clearance.cleared, settings.wait_seconds)
        self.check_receipts = CheckReceipts(database)
        self.near_copies = NearCopies(database)
        self.checks = self.build(Checks, origins=Origins(database, self.near_copies, marker.signer))
        self.intake = self.build(JobIntake)
        # These two modes load nothing, so they are recorded before the first notice.
        if settings.upstream:
            upstream = settings.upstream_facts.fingerprint
            self.releases.serve(upstream, settings.composition, settings.judge != "none")
        elif settings.checks_only and not is_worker:  # A fleet that draws can have such workers.
            self.releases.serve("")
        if settings.concepts:
            self.notices.upload_once(settings.concepts)

    def by_type(self) -> dict[type, Any]:
        return {type(part): part for part in vars(self).values()}

    def parts_for(self, kind: Callable[..., object]) -> dict[str, Any]:
        """The part for each parameter of a constructor that is annotated with a part's class."""
        parts, parameters = self.by_type(), signature(kind).parameters.values()
        return {p.name: parts[p.annotation] for p in parameters if p.annotation in parts}

    def build(self, kind: Callable[..., T], **others: Any) -> T:
        """Construct `kind` from the parts that it asks for by type, and its `others` by name."""
        return kind(**self.parts_for(kind), **others)

    def health(self, **reasons: Reason) -> Health:
        """The probes of this process, given what its own workers say of themselves."""
        return self.build(Health, **reasons)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect to Redis, listen for job events, and do this process's share of maintenance."""
        asyncio.get_running_loop().set_default_executor(ReleasingExecutor(THREADS))
        chores = (1, self.events.listen), (1, self.events.catch_up)
        maintenance = self.build(Maintenance).chores()
        async with self.wakeups.connected(), alongside(*starmap(every, [*chores, *maintenance])):
            yield
