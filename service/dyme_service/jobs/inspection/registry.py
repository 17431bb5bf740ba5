"""The registry of workers that take inspections. One with no diffusion model is only here."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, insert, select

from dyme_service.db.database import Database, now
from dyme_service.db.tables import inspection_workers as workers
from dyme_service.jobs.inspection.findings import Subject
from dyme_service.settings import Settings


@dataclass(frozen=True)
class InspectionCapabilities:
    """Whether a worker can look at pictures, and whether its guard holds back what it sees."""

    sees: bool
    enforces: bool

    @classmethod
    def of(cls, sees: bool, settings: Settings) -> "InspectionCapabilities":
        return cls(sees, sees and settings.guard == "enforce")

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return ("prompt", "picture") if self.sees else ("prompt",)


class InspectionRegistry:
    """The workers that take inspections, and what each can look at."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._fleet = database, bool(settings.redis)
        self._assumed = InspectionCapabilities.of(
            settings.judge != "none" or bool(settings.matcher_name), settings
        )

    def report(self, worker: str, capabilities: InspectionCapabilities, seconds: float) -> None:
        """Count this worker as taking inspections for so many seconds more. Zero signs it off."""
        with self._database.write() as tx:
            moment = now(tx)
            gone = select(workers.c.id).where(workers.c.alive_until < moment)
            stale = workers.c.id.in_(gone.with_for_update(skip_locked=True))
            tx.execute(delete(workers).where(stale | (workers.c.id == worker)))
            until = moment + timedelta(seconds=seconds)
            tx.execute(insert(workers).values(id=worker, alive_until=until, **vars(capabilities)))

    def live(self) -> list[InspectionCapabilities]:
        return self._read()[0]

    def expected(self) -> list[InspectionCapabilities]:
        """The live workers; with none, a fleet's last one, or else one with these settings."""
        live, gone = self._read()
        return live or (gone[:1] if self._fleet else []) or [self._assumed]

    def may_take(self, subject: Subject) -> bool:
        """Whether it is worth waiting for an inspection. A server's own worker may be starting."""
        return not self._fleet or any(subject in worker.subjects for worker in self.live())

    def _read(self) -> tuple[list[InspectionCapabilities], list[InspectionCapabilities]]:
        with self._database.read() as tx:
            moment = now(tx)
            rows = tx.execute(select(workers).order_by(workers.c.alive_until.desc())).all()
        known = [InspectionCapabilities(row.sees, row.enforces) for row in rows]
        live = sum(row.alive_until > moment for row in rows)
        return known[:live], known[live:]
