"""The lease that lets one trainer at a time work for a model, and says what it is doing."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import delete, insert, select

from dyme_service.db.database import Database, DatabaseUnavailable, lock, now
from dyme_service.db.tables import trainers
from dyme_service.workers.registry import Activity

TERM = timedelta(seconds=10)


class TrainingLease:
    """One trainer's claim on a model. It only saves work: two may safely publish at once."""

    def __init__(self, database: Database, fingerprint: str, term: timedelta = TERM) -> None:
        self._database, self._fingerprint, self._term = database, fingerprint, term
        self._holder = secrets.token_hex(8)
        self.held = False
        self.activity = Activity()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Hold the lease, or stand by for it, from a thread that training cannot hold up."""
        done = threading.Event()

        def keep() -> None:
            while not done.wait(self._term.total_seconds() / 5):
                self.renew()

        self.renew()
        keeper = threading.Thread(target=keep, name="training-lease", daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()
            with suppress(DatabaseUnavailable), self._database.write() as tx:
                tx.execute(delete(trainers).filter_by(holder=self._holder))

    def renew(self) -> None:
        with suppress(DatabaseUnavailable), self._database.write() as tx:
            lock(tx, "trainers")
            moment = now(tx)
            last = tx.execute(select(trainers).filter_by(fingerprint=self._fingerprint)).first()
            self.held = not last or last.holder == self._holder or last.expires_at <= moment
            if self.held:
                tx.execute(delete(trainers).filter_by(fingerprint=self._fingerprint))
                row = {"fingerprint": self._fingerprint, "holder": self._holder}
                row |= vars(self.activity)
                tx.execute(insert(trainers).values(expires_at=moment + self._term, **row))
