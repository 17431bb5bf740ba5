"""A scan's index: one SQLite file, with the files that were listed and their embeddings.

An embedding is kept under the SHA-256 of its file, so a copied or moved picture is embedded once.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock, Timeout

from dyme.detection.embedding import Embedding
from dyme.marking.stamp import Mark
from dyme.scanning.sources import INDEX_NAME
from dyme_adapters.errors import DymeError, StoreError

if TYPE_CHECKING:
    from dyme.detection.detector import Detector

FORMAT = 1

_SCHEMA = f"""
PRAGMA page_size = 32768;  -- Four of SigLIP's embeddings.
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE judge (fingerprint TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    space TEXT NOT NULL,  -- The fingerprint of the backgrounds that `raw` is summarised under.
    raw BLOB NOT NULL,
    marks TEXT NOT NULL  -- JSON
);
CREATE INDEX pictures_by_space ON pictures (space);
CREATE TABLE files (
    path BLOB PRIMARY KEY,  -- A name need not be UTF-8.
    version TEXT NOT NULL,
    read_version TEXT,  -- The version that `picture` and `problem` are about.
    picture INTEGER,
    problem TEXT  -- With neither this nor a picture, it is some other kind of file.
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_UNDER = "path > :start AND path < CAST(:start || x'ffffffff' AS BLOB)"
_READ = f"{_UNDER} AND read_version = version"


class Counts(NamedTuple):
    """How many files are listed, how many are new or changed, and how many are embedded."""

    files: int
    unread: int
    pictures: int


class Index:
    """The part of an index that is under one source's root. Paths are relative to that."""

    def __init__(self, database: sqlite3.Connection, root: str) -> None:
        self._db, self._start = database, os.fsencode(root)

    def tie_to(self, judge: "Detector") -> None:
        """Records the judge of an index with no embeddings, or raises as `require_judge` does."""
        if not self._db.execute("SELECT 1 FROM pictures").fetchone():
            with self._db:
                values = judge.fingerprint, judge.name
                self._db.execute(
                    "REPLACE INTO judge (rowid, fingerprint, name) VALUES (1, ?, ?)", values
                )
        self.require_judge(judge)

    def require_judge(self, judge: "Detector") -> None:
        """Raises DymeError if the embeddings are those of other weights."""
        for fingerprint, name in self._db.execute("SELECT fingerprint, name FROM judge"):
            if fingerprint != judge.fingerprint:
                raise DymeError(
                    f'The index was made by the judge "{name}" ({fingerprint}), and this is '
                    f'"{judge.name}" ({judge.fingerprint}). Give that --judge, or a new --index.'
                )

    def put_listing(self, files: Iterable[tuple[str, str]], unlisted: Iterable[str]) -> None:
        """Records each path's version, and forgets all other paths that are not under `unlisted`.

        `unlisted` is read after `files`, so that listing those may add to it.
        """
        rows = ((self._key(path), version) for path, version in files)
        with self._db:
            self._db.execute("CREATE TEMP TABLE listed (path BLOB, version TEXT)")
            self._db.executemany("INSERT INTO listed VALUES (?, ?)", rows)
            self._db.execute("CREATE INDEX temp.listed_by_path ON listed (path, version)")
            # With ORDER BY, an EXCEPT merges two indexes, and looks no path up.
            self._db.execute(
                """INSERT INTO files (path, version)
                SELECT * FROM listed EXCEPT SELECT path, version FROM files ORDER BY path
                ON CONFLICT DO UPDATE SET version = excluded.version"""
            )
            self._run(
                f"""CREATE TEMP TABLE gone AS SELECT path FROM files WHERE {_UNDER}
                EXCEPT SELECT path FROM listed ORDER BY path"""
            )
            for start in (self._key(f"{folder}/".lstrip("/")) for folder in unlisted):
                self._run(f"DELETE FROM gone WHERE {_UNDER}", start=start)
            self._db.execute("DELETE FROM files WHERE path IN gone")

    def prune(self) -> None:
        """Deletes the embeddings that no file has."""
        with self._db:
            self._db.execute(
                """DELETE FROM pictures WHERE id IN (SELECT id FROM pictures
                INDEXED BY pictures_by_space EXCEPT SELECT picture FROM files)"""
            )

    def counts(self) -> Counts:
        query = f"""SELECT count(*), count(*) FILTER (WHERE read_version IS NOT version),
            count(picture) FILTER (WHERE read_version = version) FROM files WHERE {_UNDER}"""
        return Counts(*self._run(query).fetchone())

    def unread(self, count: int) -> Iterator[list[str]]:
        """The paths of new and changed files, `count` at a time. Each is given once."""
        query = f"""SELECT path FROM files WHERE {_UNDER.replace("> :start", "> :after")}
            AND read_version IS NOT version ORDER BY path LIMIT {count}"""
        after = self._start
        while rows := self._run(query, after=after).fetchall():
            yield [self._path(key) for (key,) in rows]
            (after,) = rows[-1]

    def has(self, sha256: str) -> bool:
        return any(self._db.execute("SELECT 1 FROM pictures WHERE sha256 = ?", (sha256,)))

    def put_pictures(self, pictures: Iterable[tuple[str, Embedding, Sequence[Mark]]]) -> None:
        """Keeps each embedding with its file's marks, under the file's SHA-256."""
        with self._db:
            self._db.executemany(
                "INSERT INTO pictures (sha256, space, raw, marks) VALUES (?, ?, ?, ?)",
                ((sha256, e.space, e.to_raw(), json.dumps(marks)) for sha256, e, marks in pictures),
            )

    def put_read(self, files: Sequence[tuple[str, str, str | None]]) -> None:
        """Records each path as read, with its SHA-256 and any problem."""
        with self._db:
            self._db.executemany(
                """UPDATE files SET read_version = version, problem = ?,
                picture = (SELECT id FROM pictures WHERE sha256 = ?) WHERE path = ?""",
                ((problem, sha256, self._key(path)) for path, sha256, problem in files),
            )

    def outside(self, space: str) -> list[int]:
        """The ids of the embeddings whose summaries are of another space."""
        query = "SELECT id FROM pictures WHERE space > '' AND space < ? OR space > ?"
        return sorted(id for (id,) in self._db.execute(query, (space, space)))

    def rewrite(
        self, ids: Sequence[int], change: Callable[[list[Embedding]], list[Embedding]]
    ) -> None:
        """Replaces some embeddings with what `change` makes of them."""
        rows = (self._db.execute("SELECT raw FROM pictures WHERE id = ?", (id,)) for id in ids)
        changed = change([Embedding.from_raw(raw) for ((raw,),) in rows])
        with self._db:
            self._db.executemany(
                "UPDATE pictures SET space = ?, raw = ? WHERE id = ?",
                ((e.space, e.to_raw(), id) for id, e in zip(ids, changed, strict=True)),
            )

    def embeddings(self) -> Iterator[tuple[tuple[bytes, str, str], bytes]]:
        """Each picture's row, which `described` reads, with its raw embedding, in order of path."""
        query = f"""SELECT path, sha256, marks, raw FROM files JOIN pictures ON id = picture
            WHERE {_READ} ORDER BY path"""
        return ((row[:3], row[3]) for row in self._run(query))

    def described(self, row: tuple[bytes, str, str]) -> tuple[str, str, list[Mark]]:
        """A picture's path, SHA-256 and marks. Only the few pictures with a hit need them."""
        key, sha256, marks = row
        return self._path(key), sha256, json.loads(marks)

    def problems(self) -> Iterator[tuple[str, str]]:
        """The path of each damaged picture, with what is wrong."""
        query = f"SELECT path, problem FROM files WHERE {_READ} AND problem > '' ORDER BY path"
        return ((self._path(key), problem) for key, problem in self._run(query))

    def _run(self, query: str, **values: object) -> sqlite3.Cursor:
        return self._db.execute(query, {"start": self._start, **values})

    def _key(self, path: str) -> bytes:
        return self._start + os.fsencode(path)

    def _path(self, key: bytes) -> str:
        return os.fsdecode(key[len(self._start) :])


@contextmanager
def open_index(folder: Path, root: str, *, update: bool) -> Iterator[Index]:
    """Opens an index. One process may `update` it, which also makes it, while any others read."""
    file = folder / INDEX_NAME
    try:
        with ExitStack() as stack:
            if update:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(f"{file}-lock", blocking=False))
            elif not file.exists():
                raise DymeError(f"{folder} has no index. Check the path.")
            database = stack.enter_context(closing(sqlite3.connect(file, timeout=60)))
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise DymeError(f"The index in {folder} has format {version}. Upgrade dyme.")
            if update and not version:
                database.executescript(_SCHEMA)
            database.execute("PRAGMA synchronous = NORMAL")  # A power cut loses only recent work.
            database.execute("PRAGMA secure_delete = ON")
            yield Index(database, root)
    except Timeout:
        problem = f"Another scan is updating the index in {folder}."
        raise DymeError(f"{problem} Wait for it, or give --index-only.") from None
    except (sqlite3.DatabaseError, StoreError) as error:
        raise DymeError(f"The index in {folder} cannot be used: {error}.") from error
