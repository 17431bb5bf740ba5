"""The registry of workers: what each generating one can run, and what a trainer is doing."""

import time
from dataclasses import dataclass
from datetime import timedelta
from typing import get_args

from sqlalchemy import delete, insert, select, update

from dyme_service.db.database import Database, now
from dyme_service.db.tables import trainers, workers
from dyme_service.jobs.records import from_record, to_record
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.settings import GuardMode

REMEMBERED = timedelta(hours=1)
FRESH_SECONDS = 1
UNMATCHED = (
    "Reference pictures are kept, but no picture is compared with them: a worker runs with no "
    "matcher, or with its guard off."
)


@dataclass(frozen=True)
class Activity:
    recipe: str = ""
    """The recipe being trained. Empty while there is nothing to train."""
    stage: str = ""
    done: float = 0
    total: int = 0


class WorkerRegistry:
    """Records what each worker reports, and says which are live."""

    def __init__(
        self,
        database: Database,
        judged: bool = True,
        guard: GuardMode = "enforce",
        matched: bool = True,
    ) -> None:
        """The last three are what workers are taken to have until one has reported."""
        self._database, self._judged, self._guard = database, judged, guard
        self._matched = matched and guard != "off"
        self._expected: list[WorkerCapabilities] = []
        self._read_at = 0.0

    def report(self, worker: str, capabilities: WorkerCapabilities, seconds: float) -> None:
        """Count this worker as taking jobs for so many seconds more. Zero signs it off."""
        with self._database.write() as tx:
            moment = now(tx)
            row = {
                "ability": to_record(capabilities),
                "alive_until": moment + timedelta(seconds=seconds),
            }
            if not tx.execute(update(workers).where(workers.c.id == worker).values(row)).rowcount:
                tx.execute(insert(workers).values(id=worker, **row))
                tx.execute(delete(workers).where(workers.c.alive_until < moment - REMEMBERED))

    def live(self) -> list[WorkerCapabilities]:
        """The capabilities of each worker that is taking jobs."""
        return self._read()[0]

    def expected(self) -> list[WorkerCapabilities]:
        """What the live workers can run or, with none, what the last one could."""
        if not self._expected or time.monotonic() - self._read_at > FRESH_SECONDS:
            live, gone = self._read()
            self._expected, self._read_at = list(dict.fromkeys(live)) or gone[:1], time.monotonic()
        return self._expected

    def unjudged(self) -> bool:
        """Whether some worker runs with no judge, and so with no output guard."""
        expected = self.expected()
        return any(worker.judge is None for worker in expected) if expected else not self._judged

    def guard(self) -> GuardMode:
        """The weakest setting of the output guard among the workers."""
        if self.unjudged():
            return "off"
        modes: list[GuardMode] = [worker.guard or self._guard for worker in self.expected()]
        return max(modes, key=get_args(GuardMode).index, default=self._guard)

    def picture_warnings(self) -> list[str]:
        """A warning for whoever sends reference pictures, if some worker would not use them."""
        matched = [bool(worker.matcher) for worker in self.expected()] or [self._matched]
        return [] if all(matched) else [UNMATCHED]

    def training(self, fingerprint: str) -> Activity | None:
        """What a model's training worker is doing, or None if it has none."""
        with self._database.read() as tx:
            live = select(trainers).filter_by(fingerprint=fingerprint)
            row = tx.execute(live.where(trainers.c.expires_at > now(tx))).first()
        return Activity(row.recipe, row.stage, row.done, row.total) if row else None

    def _read(self) -> tuple[list[WorkerCapabilities], list[WorkerCapabilities]]:
        with self._database.read() as tx:
            moment = now(tx)
            rows = tx.execute(select(workers).order_by(workers.c.alive_until.desc())).all()
        known = [from_record(WorkerCapabilities, row.ability) for row in rows]
        live = sum(row.alive_until > moment for row in rows)
        return known[:live], known[live:]
