"""The registry of workers: which are alive, what each can do, and which one trains each model."""

import time
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar, get_args

from sqlalchemy import Connection, select

from dyme.detection.results import DEFAULT_JUDGE
from dyme_adapters.release import Release
from dyme_service.db.database import Database, lock, now
from dyme_service.db.tables import workers
from dyme_service.jobs.job import GENERATE, INSPECT, Kind
from dyme_service.jobs.preparation import Preparation
from dyme_service.jobs.records import from_record, to_record
from dyme_service.policy.corrections import Corrections
from dyme_service.policy.holding import Holding
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.settings import GuardMode, Settings

T = TypeVar("T")
TRAIN = "train"
"""The `kind` of a trainer's row. Its id is the model's fingerprint, so each model has one."""
REMEMBERED = timedelta(hours=1)
"""How long after a worker has gone a new worker may delete its row."""
CACHE_SECONDS = 1
"""How long `expected` reuses its answer, since every request asks for it."""
UNMATCHED = (
    "Reference pictures are kept, but no picture is compared with them: a worker runs with no "
    "judge, or with its guard off."
)


@dataclass(frozen=True)
class InspectorCapabilities:
    """Whether a worker can look at pictures, and whether its guard withholds what it finds."""

    sees: bool
    enforces: bool
    encoder: str | None = None
    """The fingerprint of its judge's encoder."""
    preparation: Preparation = field(default_factory=Preparation)

    @classmethod
    def of(cls, sees: bool, settings: Settings) -> "InspectorCapabilities":
        return cls(sees, sees and settings.guard == "enforce")


@dataclass(frozen=True)
class Activity:
    recipe: str = ""
    """The recipe being trained. Empty while there is nothing to train."""
    stage: str = ""
    done: float = 0
    total: int = 0
    warning: str = ""
    """Why the worker does not use the recipe that it was given. Empty if it does."""


@dataclass(frozen=True)
class _Trainer:
    holder: str
    activity: Activity


class WorkerRegistry:
    """Records workers' heartbeats. Until one reports, workers are assumed to match `settings`."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        # A server that only checks looks at every picture, whatever its --guard.
        self._guard: GuardMode = "enforce" if settings.checks_only else settings.guard
        self._expected: list[WorkerCapabilities] = []
        self._read_at = 0.0

    def report(self, kind: Kind, worker: str, capabilities: object, seconds: float) -> None:
        """Count a worker as taking jobs of `kind` for `seconds` more. Zero signs it off."""
        with self._database.write() as tx:
            _write(tx, kind.name, worker, capabilities, seconds)

    def live(self) -> list[WorkerCapabilities]:
        """The capabilities of each worker that is taking generations."""
        return self._read(GENERATE, WorkerCapabilities)[0]

    def expected(self) -> list[WorkerCapabilities]:
        """The live generating workers' distinct capabilities or, with none, the last one's."""
        if not self._expected or time.monotonic() - self._read_at > CACHE_SECONDS:
            self._expected, self._read_at = self._generating(), time.monotonic()
        return self._expected

    def live_inspectors(self) -> list[InspectorCapabilities]:
        return self._read(INSPECT, InspectorCapabilities)[0]

    def expected_inspectors(self) -> list[InspectorCapabilities]:
        """The live inspecting workers, or else a fleet's last one, or else the assumed one."""
        settings = self._settings
        live, gone = self._read(INSPECT, InspectorCapabilities)
        last = gone[:1] if settings.redis else []
        return live or last or [InspectorCapabilities.of(settings.judge != "none", settings)]

    def encoders(self) -> set[str]:
        """The fingerprints of the inspecting workers' judges, as far as they are known."""
        return {worker.encoder for worker in self.expected_inspectors() if worker.encoder}

    def holding(self, release: Release | None, corrections: Corrections) -> Holding:
        """What finds each concept in a picture, with the workers' judges and guards."""
        return Holding(release, corrections, self.encoders(), self.guard() != "off")

    def unjudged(self) -> bool:
        """Whether some worker runs with no judge, and so with no output guard."""
        judged = [worker.judge is not None for worker in self.expected()]
        return not all(judged or [self._settings.judge != "none"])

    def guard(self) -> GuardMode:
        """The weakest setting of the output guard among the workers."""
        if self.unjudged():
            return "off"
        modes: list[GuardMode] = [worker.guard for worker in self.expected()]
        return max(modes, key=get_args(GuardMode).index, default=self._guard)

    def picture_warnings(self) -> list[str]:
        """A warning for whoever sends reference pictures, if some worker would not use them."""
        return [UNMATCHED] if self.guard() == "off" else []

    def training(self, fingerprint: str) -> Activity | None:
        """What a model's training worker is doing, or None if it has none."""
        with self._database.read() as tx:
            trainer = _trainer(tx, fingerprint)
        return trainer.activity if trainer else None

    def _generating(self) -> list[WorkerCapabilities]:
        """The settings say whether anything draws, and which upstream, before any worker has."""
        given = self._settings
        if given.checks_only:
            return []
        live, gone = self._read(GENERATE, WorkerCapabilities)
        known = [*dict.fromkeys(live)] or gone[:1]
        if not given.upstream:
            return known
        facts, judge = given.upstream_facts, None if given.judge == "none" else DEFAULT_JUDGE
        assumed = WorkerCapabilities(facts, given.composition, judge, given.guard)
        return [worker for worker in known if worker.facts == facts] or [assumed]

    def _read(self, kind: Kind, record: type[T]) -> tuple[list[T], list[T]]:
        """The capabilities of the live workers and of those that have gone, latest first."""
        query = select(workers).filter_by(kind=kind.name).order_by(workers.c.alive_until.desc())
        with self._database.read() as tx:
            moment, rows = now(tx), tx.execute(query).all()
        known = [from_record(record, row.capabilities) for row in rows]
        live = sum(row.alive_until > moment for row in rows)
        return known[:live], known[live:]


def lease_training(
    tx: Connection, fingerprint: str, holder: str, activity: Activity, seconds: float
) -> bool:
    """Make `holder` a model's trainer for `seconds`, unless another one is. Zero resigns."""
    lock(tx, "trainers")
    if (trainer := _trainer(tx, fingerprint)) and trainer.holder != holder:
        return False
    _write(tx, TRAIN, fingerprint, _Trainer(holder, activity), seconds)
    return True


def _trainer(tx: Connection, fingerprint: str) -> _Trainer | None:
    query = select(workers.c.capabilities).filter_by(kind=TRAIN, id=fingerprint)
    record = tx.scalar(query.where(workers.c.alive_until > now(tx)))
    return from_record(_Trainer, record) if record else None


def _write(tx: Connection, kind: str, worker: str, capabilities: object, seconds: float) -> None:
    moment = now(tx)
    until = moment + timedelta(seconds=seconds)
    row = {"capabilities": to_record(capabilities), "alive_until": until}
    if not tx.execute(workers.update().filter_by(kind=kind, id=worker).values(row)).rowcount:
        tx.execute(workers.insert().values(kind=kind, id=worker, **row))
        forgotten = workers.c.alive_until < moment - REMEMBERED
        tx.execute(workers.delete().filter_by(kind=kind).where(forgotten))
