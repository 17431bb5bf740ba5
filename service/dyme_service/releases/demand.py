"""Which concepts callers have been refused lately, so that those are trained first."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import delete, select

from dyme.concepts.resolution import Resolution
from dyme.errors import ConceptBlocked
from dyme_service.db.database import Database, lock, now
from dyme_service.db.release_tables import demand
from dyme_service.db.upsert import upsert

RECENT = timedelta(hours=1)
"""How long a refused request keeps its concepts at the front of the training queue."""
QUIET_SECONDS = 60
"""How long a process waits before it records a concept again, so refusals cost few writes."""


class Demand:
    """Records the concepts of refused requests, for every process to read."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._noted: dict[str, float] = {}

    def note(self, concepts: Iterable[str]) -> None:
        clock = time.monotonic()
        new = {c: clock + QUIET_SECONDS for c in concepts if self._noted.get(c, 0) <= clock}
        if not new:
            return
        with self._database.write() as tx:
            lock(tx, "demand")
            moment = now(tx)
            tx.execute(delete(demand).where(demand.c.asked_at < moment - RECENT))
            upsert(tx, demand, [{"concept": c, "asked_at": moment} for c in new])
        self._noted |= new

    def asked_for(self) -> frozenset[str]:
        with self._database.read() as tx:
            recent = select(demand.c.concept).where(demand.c.asked_at >= now(tx) - RECENT)
            return frozenset(tx.scalars(recent))

    @contextmanager
    def noting_refusal(self, subset: Resolution) -> Iterator[None]:
        """Note the subset's concepts if the block raises ConceptBlocked."""
        try:
            yield
        except ConceptBlocked:
            self.note(member.concept.id for member in subset.members if not subset.refused)
            raise
