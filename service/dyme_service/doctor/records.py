"""What the database and the store say, read as a server would read them but with no upkeep."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import digest_of
from dyme_adapters.store import Store
from dyme_service.db.database import Database
from dyme_service.doctor.backends import is_absent
from dyme_service.doctor.finding import Finding, some
from dyme_service.policy.policies import Policies
from dyme_service.policy.watermark import PolicyWatermark
from dyme_service.releases.concepts import Concepts
from dyme_service.releases.in_force import Releases, readable
from dyme_service.releases.status import ConceptStatuses
from dyme_service.settings import Settings
from dyme_service.workers.registry import WorkerRegistry

READERS = 16


class _Unwritten(Bucket):
    """A marker brings itself up to date whenever it is compared."""

    def put(self, key: str, data: bytes) -> None:
        pass


class Records:
    def __init__(self, settings: Settings, database: Database, store: str | Path) -> None:
        self._settings, self._database, self._location = settings, database, store
        self._registry = WorkerRegistry(database)

    def check_watermark(self) -> Finding:
        conflict = PolicyWatermark(self._database, _Unwritten(self._location)).conflict()
        if conflict is None:
            return Finding("ok", "The database is not behind the store.")
        given = self._settings.concepts
        digest = digest_of(given.read_bytes()) if given else None
        if not conflict.restored and all(lost.digest == digest for lost in conflict.missing):
            return Finding("ok", "The database is new, and --concepts is all that it lacks.")
        return Finding("fail", str(conflict))

    def check_workers(self) -> Finding:
        live, fleet = self._registry.live(), self._settings.redis
        if not live and fleet:
            advice = "Run `dyme worker` with the same --redis and --database."
            return Finding("fail", f"None is taking jobs. {advice}")
        if not live:
            return Finding("ok", "None is running. `dyme serve` starts its own.")
        models = sorted({worker.facts.name for worker in live})
        text = f"{len(live)} generating, on {some(models)}."
        if not self._training:
            advice = "so new takedowns stay blocked. Run `dyme worker --role train`."
            return Finding("warn", f"{text} None is training, {advice}")
        if any(worker.judge is None for worker in live):
            return Finding("warn", f"{text} The guard is off where there is no --judge.")
        return Finding("ok", f"{text} One is training.")

    def check_adapters(self) -> Finding:
        models = {worker.facts.fingerprint for worker in self._registry.live()}
        in_force = map(self._statuses.policy.release, models | {self._statuses.release.fingerprint})
        entries = [entry for release in in_force for entry in release.entries.values()]
        if not entries:
            return Finding("ok", "None has been published.")
        with ThreadPoolExecutor(READERS) as readers:
            whole = readers.map(partial(readable, Store(self._location)), entries)
            lost = [entry.name for entry, fine in zip(entries, whole, strict=True) if not fine]
        if not lost:
            return Finding("ok", f"All {len(entries)} in force are present and whole.")
        advice = "Restore the files, or name the concepts to POST /training/retry."
        if is_absent(self._settings.store_url):
            advice = "Give the --store that this database was used with."
        return Finding(
            "fail", f"{len(lost)} of {len(entries)} are missing or corrupt: {some(lost)}. {advice}"
        )

    def check_concepts(self) -> Finding:
        listed = self._statuses.policy.hierarchy
        blocked = [s for s in map(self._statuses.of, listed.values()) if s.state == "blocked"]
        if not blocked:
            return Finding("ok", f"{len(listed.leaves)} in force, and none is blocked.")
        text = f"{len(blocked)} blocked: {some([status.concept.name for status in blocked])}."
        if stuck := next((status for status in blocked if status.problem), None):
            cause = f'"{stuck.concept.name}": {stuck.problem}'
            return Finding("fail", f"{text} {cause} POST /training/retry tries again.")
        if self._training:
            return Finding("warn", f"{text} They are being trained: see GET /training.")
        if self._settings.redis:
            return Finding("fail", f"{text} Run `dyme worker --role train`.")
        return Finding("warn", f"{text} `dyme serve` will train them.")

    @property
    def _training(self) -> bool:
        return self._registry.training(self._statuses.release.fingerprint) is not None

    @cached_property
    def _statuses(self) -> ConceptStatuses:
        store = Store(self._location)
        policies = Policies(self._database, store.bucket, None)
        concepts = Concepts(policies, Releases(policies, store), self._registry.expected)
        return concepts.statuses(policies.stored())
