"""The lease that lets one trainer at a time work for a model, and says what it is doing."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from dyme_service.db.database import Database, DatabaseUnavailable
from dyme_service.jobs.registry import Activity, lease_training

TERM = timedelta(seconds=10)


class TrainingLease:
    """One trainer's claim on a model. It only avoids double work: two may safely publish."""

    def __init__(self, database: Database, fingerprint: str, term: timedelta = TERM) -> None:
        self._database, self._fingerprint, self._term = database, fingerprint, term
        self._holder = secrets.token_hex(8)
        self.held = False
        self.activity = Activity()
        self.warning = ""
        """A lasting warning for the operator, reported with every activity."""

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Keep renewing the lease, or trying for it, on a thread that training cannot block."""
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
            self._hold(0)

    def renew(self) -> None:
        self._hold(self._term.total_seconds())

    def _hold(self, seconds: float) -> None:
        activity = replace(self.activity, warning=self.warning)
        with suppress(DatabaseUnavailable), self._database.write() as tx:
            self.held = lease_training(tx, self._fingerprint, self._holder, activity, seconds)
