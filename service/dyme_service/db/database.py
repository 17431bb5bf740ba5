"""Transactions, locks and the clock, with one meaning on SQLite and on PostgreSQL."""

import re
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Select, create_engine, exc, func, make_url, select

from dyme_adapters.errors import DymeError
from dyme_service.db.schema import Instant

PATIENCE = 30
"""Seconds that a writer waits for its turn at a SQLite file."""
ENCODE = "Percent-encode the password: @ is %40, / is %2F, ? is %3F and # is %23."
_CLOCKS = {
    "sqlite": select(func.strftime("%Y-%m-%d %H:%M:%f", "now", type_=Instant)),
    "postgresql": select(func.clock_timestamp(type_=Instant)),
}


class DatabaseUnavailable(DymeError):
    """The database cannot be reached or used."""


def database_url(url: str | None, data: Path) -> str:
    return url or f"sqlite:///{data.expanduser().absolute() / 'dyme.db'}"


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self._sqlite = self.url.get_backend_name() == "sqlite"
        self._engine = _sqlite(self.url) if self._sqlite else _postgresql(self.url)
        # SQLite's own waiting is a sleep and a retry. Threads that queue here wake at once.
        self._turn: AbstractContextManager[object] = (
            threading.Lock() if self._sqlite else nullcontext()
        )

    @property
    def is_absent(self) -> bool:
        """Whether this is a SQLite file that `migrate` would have to make."""
        return self._sqlite and not Path(str(self.url.database)).exists()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that reads one consistent snapshot."""
        with self._connection() as tx:
            if self._sqlite:
                tx.exec_driver_sql("BEGIN")
            else:
                tx.execution_options(isolation_level="REPEATABLE READ")
            yield tx

    @contextmanager
    def read_once(self) -> Iterator[Connection]:
        """A connection for reads that need no common snapshot, and so no transaction."""
        with self._connection() as connection:
            if not self._sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits on leaving. Each statement sees all earlier commits."""
        with self._turn, self._connection() as tx:
            if self._sqlite:
                tx.exec_driver_sql("BEGIN IMMEDIATE")
            yield tx
            tx.commit()

    def clock(self) -> datetime:
        with self.read_once() as connection:
            return now(connection)

    def migrate(self) -> None:
        """Bring the tables up to date. Any number of processes may do so at once."""
        from dyme_service.db.migrations import upgrade

        if self._sqlite:
            self._make_folder()
            self._use_write_ahead_log()
        with self.write() as tx:
            lock(tx, "migrations")
            upgrade(tx)

    def close(self) -> None:
        self._engine.dispose()

    def _make_folder(self) -> None:
        try:
            Path(str(self.url.database)).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DatabaseUnavailable(f"The database {self.url} cannot be made: {error}") from error

    def _use_write_ahead_log(self) -> None:
        # Two processes that switch a new file at once would deadlock, so SQLite refuses one.
        deadline = time.monotonic() + PATIENCE
        with self._connection() as connection:
            while True:
                try:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL").close()
                    return
                except exc.OperationalError as error:
                    busy = getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                    if not busy or time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            name = self.url.set(query={})  # A query may hold a password too.
            raise DatabaseUnavailable(f"The database {name} cannot be used: {cause}") from error


def now(tx: Connection) -> datetime:
    """The database's clock: the one that every process agrees on."""
    moment: datetime = tx.execute(_CLOCKS[tx.dialect.name]).scalar_one()
    return moment


def lock(tx: Connection, name: str, *, shared: bool = False) -> None:
    """Hold a named lock until a write transaction ends. SQLite has one writer, so needs none.

    Advisory locks queue in order of arrival. Row locks would let sharers starve a writer.
    """
    if tx.dialect.name == "postgresql":
        tx.execute(_locking(name, shared))


@cache
def _locking(name: str, shared: bool) -> Select[Any]:
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    return select(take(zlib.crc32(f"dyme.{name}".encode())))


def _parse(text: str) -> URL:
    usage = "Give sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME."
    if re.match(r"[\w+]+://[^:/]*:[^@]*@.*@", text):  # The password's tail would pass for a host.
        raise DymeError(f"--database has a second @. {ENCODE}")
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError) as error:
        raise DymeError(f"--database is not a URL. {usage}") from error
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise DymeError(f"--database is not a database that dyme can use. {usage}")


def _sqlite(url: URL) -> Engine:
    # With no isolation level the driver begins nothing itself, and `write` can say IMMEDIATE.
    options = {"timeout": PATIENCE, "isolation_level": None}
    return create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)


def _postgresql(url: URL) -> Engine:
    url = url.set(query={"connect_timeout": "5", **url.query})
    return create_engine(
        url, isolation_level="READ COMMITTED", pool_pre_ping=True, hide_parameters=True
    )
