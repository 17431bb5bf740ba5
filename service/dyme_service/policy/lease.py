"""One trainer at a time works for a model. Its lease also says what it is doing."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, insert, select

from dyme_service.db.database import Database, lock, now
from dyme_service.policy.tables import trainers

TERM = timedelta(seconds=10)


@dataclass(frozen=True)
class Activity:
    recipe: str = ""
    """Empty while there is nothing to train."""
    stage: str = ""
    done: int = 0
    total: int = 0


class Lease:
    """It only saves work. Publishing is safe even if two trainers believe that they hold it."""

    def __init__(self, database: Database, fingerprint: str, term: timedelta = TERM) -> None:
        self._database, self._fingerprint, self.term = database, fingerprint, term
        self._holder = secrets.token_hex(8)

    def renew(self, activity: Activity) -> bool:
        """Take or keep the lease. False if another trainer has it."""
        with self._database.write() as tx:
            lock(tx, "trainers")
            moment = now(tx)
            held = tx.execute(select(trainers).filter_by(fingerprint=self._fingerprint)).first()
            if held and held.holder != self._holder and held.expires_at > moment:
                return False
            tx.execute(delete(trainers).filter_by(fingerprint=self._fingerprint))
            row = {"fingerprint": self._fingerprint, "holder": self._holder, **vars(activity)}
            tx.execute(insert(trainers).values(expires_at=moment + self.term, **row))
            return True

    def release(self) -> None:
        with self._database.write() as tx:
            tx.execute(delete(trainers).filter_by(holder=self._holder))


def activity(database: Database, fingerprint: str) -> Activity | None:
    """What the model's trainer is doing, or None if it has no trainer."""
    with database.read() as tx:
        live = select(trainers).filter_by(fingerprint=fingerprint)
        row = tx.execute(live.where(trainers.c.expires_at > now(tx))).first()
    return Activity(row.recipe, row.stage, row.done, row.total) if row else None
