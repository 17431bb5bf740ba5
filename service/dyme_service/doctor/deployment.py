"""The doctor's read-only checks of what a deployment's database and adapter store contain."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dyme import demo
from dyme.concepts.lists import read_list_file
from dyme.errors import quoted
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError
from dyme_adapters.store import Store
from dyme_service.db.database import Database
from dyme_service.doctor.diagnosis import Diagnosis
from dyme_service.doctor.senses import check_senses
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.policy.policies import Policies
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.releases.concepts import Concepts
from dyme_service.releases.in_force import Releases
from dyme_service.releases.incremental import IncrementalFilter
from dyme_service.releases.status import ConceptStatuses, ServingMode
from dyme_service.settings import Settings

READER_THREADS = 16
"""The number of adapter files that are read at once, to hide an object store's latency."""


class DeploymentChecks:
    """Checks that workers are running, adapters are intact and no concept is left blocked."""

    def __init__(self, settings: Settings, database: Database, store: str | Path) -> None:
        self._settings = settings
        self._registry = WorkerRegistry(database, settings)
        self._store = Store(store, create=False)
        self._policies = Policies(database, self._store.bucket, None)
        self._releases = Releases(self._policies, self._store)
        self._chosen: str | None = None

    def choose_model(self, loadable: bool) -> Diagnosis:
        """Make later checks apply to `--model`, by its fingerprint from a worker or its weights."""
        name = self._settings.model
        self._chosen = _fingerprint(self._registry.live(), self._settings)
        if not self._chosen and loadable:
            from dyme_service.doctor.machine import fingerprint_of

            self._chosen = fingerprint_of(name, self._settings.weights)
        self._chosen = self._chosen or _fingerprint(self._registry.expected(), self._settings)
        unknown = f'Needs the weights of "{name}" on this machine, or a worker that has run it.'
        return Diagnosis("ok", self._chosen) if self._chosen else Diagnosis("skip", unknown)

    def check_watermark(self) -> Diagnosis:
        conflict = self._policies.watermark.conflict()
        if conflict is None:
            return Diagnosis("ok", "The database is not behind the store.")
        given = self._settings.concepts
        digest = digest_of(given.read_bytes()) if given else None
        if conflict.mended_by(digest):
            return Diagnosis("ok", "The database is new, and --concepts is all that it lacks.")
        return Diagnosis("fail", str(conflict))

    def check_workers(self) -> Diagnosis:
        live, fleet = self._registry.live(), self._settings.redis
        if self._settings.checks_only and (looking := self._registry.live_inspectors()):
            return Diagnosis("ok", f"{len(looking)} checking pictures.")
        if not live and fleet:
            advice = "Run `dyme worker` with the same --redis and --database."
            return Diagnosis("fail", f"None is taking jobs. {advice}")
        if not live:
            return Diagnosis("ok", "None is running. `dyme serve` starts its own.")
        models = sorted({worker.facts.name for worker in live})
        text = f"{len(live)} generating, on {quoted(models)}."
        for worker in {each.facts.fingerprint: each for each in live}.values():
            if not (worker.facts.is_upstream or self._registry.training(worker.facts.fingerprint)):
                form = f"--model {worker.facts.name} --weights {worker.weights}"
                problem = f"None is training for {form}, so new takedowns stay blocked there."
                advice = "Run `dyme worker --role train` with those options."
                return Diagnosis("warn", f"{text} {problem} {advice}")
        if any(worker.judge is None for worker in live):
            return Diagnosis("warn", f"{text} The guard is off where there is no --judge.")
        return Diagnosis("ok", text if live[0].facts.is_upstream else f"{text} One is training.")

    def check_senses(self) -> Diagnosis:
        lists = [notice.hierarchy for notice in self._policies.current().scope.notices]
        if file := self._settings.concepts:
            with suppress(DymeError):  # The check of the list reports it.
                lists += [read_list_file(file, self._settings.list_limits).hierarchy]
        return check_senses(self._settings.embedder, lists)

    def check_adapters(self) -> Diagnosis:
        models = {self._statuses.release.fingerprint}
        if not self._chosen:
            models |= {worker.facts.fingerprint for worker in self._registry.live()}
        in_force = map(self._statuses.policy.release, models)
        entries = [entry for release in in_force for entry in release.entries.values()]
        whose = f' for "{self._settings.model}"' if self._chosen else ""
        if not entries and self._offered:
            return Diagnosis(
                "ok", f"{len(self._offered)} are on offer{whose}, for a worker to adopt."
            )
        if not entries:
            return Diagnosis("ok", f"None has been published{whose}.")
        with ThreadPoolExecutor(READER_THREADS) as readers:
            whole = readers.map(self._store.has_adapter, (entry.digest for entry in entries))
            lost = [entry.name for entry, fine in zip(entries, whole, strict=True) if not fine]
        if not lost:
            return Diagnosis("ok", f"All {len(entries)} in force{whose} are present and whole.")
        advice = "Restore the files. Otherwise a training worker makes them again."
        if self._store.bucket.is_absent:
            advice = "Give the --store that this database was used with."
        return Diagnosis(
            "fail",
            f"{len(lost)} of {len(entries)}{whose} are lost or corrupt: {quoted(lost)}. {advice}",
        )

    def check_concepts(self) -> Diagnosis:
        listed = self._statuses.policy.hierarchy
        blocked = [s for s in map(self._statuses.of, listed.values()) if s.state == "blocked"]
        if not blocked:
            return Diagnosis("ok", f"{len(listed.leaves)} in force, and none is blocked.")
        text = f"{len(blocked)} blocked: {quoted([status.concept.name for status in blocked])}."
        if always := self._statuses.blocking_all:
            text = f"Every request is refused, for {quoted([c.name for c in always])}."
            blocked = [self._statuses.of(concept) for concept in always]
        if stuck := next((status for status in blocked if status.problem), None):
            cause = f'"{stuck.concept.name}": {stuck.problem}'
            return Diagnosis("fail", f"{text} {cause} POST /training/retry tries again.")
        if all(status.concept.id in self._offered for status in blocked):
            return Diagnosis("warn", f"{text} Their adapters are on offer, for a worker to adopt.")
        if self._registry.training(self._statuses.release.fingerprint):
            return Diagnosis("warn", f"{text} They are being trained: see GET /training.")
        if self._settings.redis:
            return Diagnosis("fail", f"{text} Run `dyme worker --role train`.")
        return Diagnosis("warn", f"{text} `dyme serve` will train them.")

    @cached_property
    def _offered(self) -> set[str]:
        """The ids of concepts with a bundled or `dyme train` adapter for the chosen model."""
        stores = (self._store, Store(demo.STORE)) if self._chosen else ()
        return {id for store in stores for id in store.offered(str(self._chosen)).entries}

    @cached_property
    def _statuses(self) -> ConceptStatuses:
        """Each concept's state on the model chosen by `--model`, or else on the served one."""
        if not self._chosen:
            return Concepts(self._policies, self._releases, self._registry.expected).statuses()
        mode = ServingMode(self._settings.composition, self._settings.judge != "none")
        policy, holds = self._policies.current(), self._releases.holds(self._chosen)
        modes = {mode: IncrementalFilter(mode.unservable)}
        return ConceptStatuses(policy, policy.release(self._chosen), holds, modes)


def _fingerprint(workers: list[WorkerCapabilities], settings: Settings) -> str | None:
    """The fingerprint that some worker reports for the settings' model, in the same form."""
    known = {(each.facts.name, each.weights): each.facts.fingerprint for each in reversed(workers)}
    return known.get((settings.model, settings.weights))
