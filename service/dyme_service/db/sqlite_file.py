"""The embedded database's file: check it, copy it, and put a copy in its place."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from dyme_adapters.errors import DymeError

WAL, SHARED_MEMORY = "-wal", "-shm"
"""The endings of the two files that SQLite keeps beside a database that is in use."""


def beside(file: Path, ending: str) -> Path:
    return Path(f"{file.resolve()}{ending}")


def read_only_uri(file: Path) -> str:
    """A URI that opens the file without changing it, or leaving others beside it."""
    in_use = beside(file, WAL).exists()
    return f"{file.resolve().as_uri()}?{'mode=ro' if in_use else 'immutable=1'}"


def check_integrity(file: Path) -> None:
    """Read the whole file, and raise if it is damaged."""
    try:
        with closing(sqlite3.connect(read_only_uri(file), uri=True)) as connection:
            (found,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.OperationalError as error:
        raise DymeError(f"{file} cannot be read: {error}.") from error
    except sqlite3.DatabaseError as error:
        found = str(error)
    if found != "ok":
        raise DymeError(
            f"{file} is damaged: {found.splitlines()[-1]}. Put a sound backup in place with "
            "`dyme restore`. Never copy one over the database."
        )


def check_after_crash(file: Path) -> None:
    """Check a database whose log was left behind, since the log may be another file's."""
    if file.exists() and beside(file, WAL).exists():
        check_integrity(file)


def back_up(file: Path, out: Path) -> None:
    """Copy a database, in use or not, to one file. `out` is replaced only by a whole copy."""
    if out.resolve() in [beside(file, ending) for ending in ("", WAL, SHARED_MEMORY)]:
        raise DymeError(f"{out} is the database itself. Give another file.")
    if beside(out, WAL).exists():
        raise DymeError(f"{out} is a database in use, or has a stale {WAL} file. Give another.")
    with _checked_copy(file, out) as copy:
        copy.replace(out)


def restore(backup: Path, file: Path) -> Path | None:
    """Put a backup in a database's place. Returns where the database that was there is kept."""
    if backup.resolve() == (file := file.resolve()):
        raise DymeError(f"{backup} is the database itself. Give a backup.")
    kept = beside(file, f".replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
    file.parent.mkdir(parents=True, exist_ok=True)
    with _checked_copy(backup, file) as copy, _unused(file):
        for ending in (WAL, SHARED_MEMORY, ""):  # A log left behind would be played over the copy.
            if beside(file, ending).exists():
                beside(file, ending).rename(beside(kept, ending))
        copy.replace(file)
    return kept if kept.exists() else None


@contextmanager
def _checked_copy(file: Path, destination: Path) -> Iterator[Path]:
    """A sound snapshot of a database, on the disk of `destination`, that only its owner reads."""
    check_integrity(file)
    with TemporaryDirectory(prefix=".dyme-", dir=destination.parent) as folder:
        copy = Path(folder, "copy")
        copy.touch(0o600)
        try:
            with (
                closing(sqlite3.connect(read_only_uri(file), uri=True)) as source,
                closing(sqlite3.connect(copy)) as target,
            ):
                source.backup(target)
                target.execute("PRAGMA journal_mode=DELETE")
        except sqlite3.Error as error:
            raise DymeError(f"{destination} cannot be written: {error}.") from error
        yield copy


@contextmanager
def _unused(file: Path) -> Iterator[None]:
    """Lock a database's files, as no process can while another has them open in SQLite."""
    with ExitStack() as locks:
        for path in filter(Path.exists, (file, beside(file, SHARED_MEMORY))):
            try:
                fcntl.lockf(locks.enter_context(path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise DymeError(f"{file} is in use. Stop the server, and try again.") from error
        yield
