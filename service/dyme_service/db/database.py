"""Transactions, locks and the clock, with one meaning on SQLite and on PostgreSQL."""

import re
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Select, create_engine, exc, func, make_url, select

from dyme_adapters.errors import DymeError
from dyme_service.db.schema import Instant
from dyme_service.db.sqlite_file import WAL, beside, read_only_uri

BUSY_SECONDS = 30
"""Seconds that a writer waits for its turn at a SQLite file."""
ENCODE = "Percent-encode the password: @ is %40, / is %2F, ? is %3F and # is %23."
_CLOCKS = {
    "sqlite": select(func.strftime("%Y-%m-%d %H:%M:%f", "now", type_=Instant)),
    "postgresql": select(func.clock_timestamp(type_=Instant)),
}
_IDLE_WRITES = {
    "sqlite": "PRAGMA user_version = 0",  # It skips an UPDATE that changes no byte.
    "postgresql": "UPDATE alembic_version SET version_num = version_num",
}


class DatabaseUnavailable(DymeError):
    """The database cannot be reached or used."""


def database_url(url: str | None, data: Path) -> str:
    return url or _url_of(data / "dyme.db")


class Database:
    """A pool of connections to a SQLite file or a PostgreSQL database."""

    def __init__(self, url: str, *, read_only: bool = False) -> None:
        self.url, self.read_only = _parse(url), read_only
        sqlite = self.url.get_backend_name() == "sqlite"
        self.file = Path(str(self.url.database)) if sqlite else None
        """The SQLite file, or None for PostgreSQL."""
        self.name = str(self.file or self.url.set(query={}))
        """The name for messages: the file, or the URL without its password and query."""
        self._engine = (
            _sqlite(self.url, read_only) if self.file else _postgresql(self.url, read_only)
        )
        # SQLite's own waiting is a sleep and a retry. Threads that queue here wake at once.
        self._turn: AbstractContextManager[object] = threading.Lock() if sqlite else nullcontext()

    @classmethod
    def at(cls, file: Path, *, read_only: bool = False) -> "Database":
        return cls(_url_of(file), read_only=read_only)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that reads one consistent snapshot."""
        with self._connection() as tx:
            if self.file:
                tx.exec_driver_sql("BEGIN")
            else:
                tx.execution_options(isolation_level="REPEATABLE READ")
            yield tx

    @contextmanager
    def read_once(self) -> Iterator[Connection]:
        """A connection for reads that need no common snapshot, and so no transaction."""
        with self._connection() as connection:
            if not self.file:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits on leaving. Each statement sees all earlier commits."""
        with self._turn, self._connection() as tx:
            if self.file:
                tx.exec_driver_sql("BEGIN IMMEDIATE")
            yield tx
            tx.commit()

    def clock(self) -> datetime:
        with self.read_once() as connection:
            return now(connection)

    def revision(self) -> str | None:
        """The database's last migration, or None until a server has started on it."""
        from dyme_service.db.migrations import revision

        if self.file and not self.file.exists():
            return None
        with self.read() as tx:
            return revision(tx)

    def migrate(self) -> None:
        """Bring the tables up to date. Any number of processes may do so at once."""
        from dyme_service.db.migrations import upgrade

        if self.file:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self._use_write_ahead_log()
        with self.write() as tx:
            lock(tx, "migrations")
            upgrade(tx)

    def check_writable(self) -> None:
        """Commit a write that changes nothing. It fails on a full or read-only disk."""
        with self.write() as tx:
            tx.exec_driver_sql(_IDLE_WRITES[tx.dialect.name])

    def close(self) -> None:
        """End the connections. A SQLite file is left whole, with nothing in its log."""
        if self.file and not self.read_only and beside(self.file, WAL).exists():
            with suppress(DatabaseUnavailable), self._connection() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
        self._engine.dispose()

    def _use_write_ahead_log(self) -> None:
        # Two processes that switch a new file at once would deadlock, so SQLite refuses one.
        deadline = time.monotonic() + BUSY_SECONDS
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
            raise DatabaseUnavailable(
                f"The database {self.name} cannot be used: {cause}"
            ) from error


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


def _url_of(file: Path) -> str:
    return str(URL.create("sqlite", database=str(file.expanduser().absolute())))


def _sqlite(url: URL, read_only: bool) -> Engine:
    if read_only:
        url = url.set(database=read_only_uri(Path(str(url.database))), query={"uri": "true"})
    # With no isolation level the driver begins nothing itself, and `write` can say IMMEDIATE.
    options = {"timeout": BUSY_SECONDS, "isolation_level": None}
    return create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)


def _postgresql(url: URL, read_only: bool) -> Engine:
    return create_engine(
        url.set(query={"connect_timeout": "5", **url.query}),
        isolation_level="READ COMMITTED",
        execution_options={"postgresql_readonly": True} if read_only else {},
        pool_pre_ping=True,
        hide_parameters=True,
    )
