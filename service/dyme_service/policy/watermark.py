"""The store's record of the newest policy version, which reveals a restored database.

Each database has its own watermark, so that several deployments can draw on one store. A database
with none yet must hold every list that the others have: it may be standing in for one.
"""

import json
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

import structlog
from sqlalchemy import select

from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import DymeError, NotStored, StoreError
from dyme_service.db.database import Database
from dyme_service.db.tables import head
from dyme_service.errors import PolicyBehind
from dyme_service.policy.corrections import read_embeddings
from dyme_service.policy.marked_rows import MarkedRows
from dyme_service.policy.notices.notice import LIVE

FORMAT = 1
FOLDER = "policy"
EMBEDDINGS = "corrections"
"""The folder of the corrections' embeddings, which are too large to rewrite with each change."""
CHECK_SECONDS = 5.0
"""How often a serving process compares its database with the store, off the request's path."""
log = structlog.get_logger()


@dataclass(frozen=True)
class MarkedList:
    """The identifying facts of a live list, which show whether a database has lost it."""

    digest: str
    filename: str
    reference: str
    claimant: str
    effective_at: str


@dataclass(frozen=True)
class Watermark:
    """What one database held at its newest policy version."""

    version: int
    lists: tuple[MarkedList, ...]
    rows: MarkedRows | None
    """The rows that a recovery restores. None if dyme 0.1.0 wrote the file."""

    @property
    def embeddings(self) -> set[str]:
        """The digests of its corrections' embeddings."""
        return {row["embedding_digest"] for row in self.rows.corrections} if self.rows else set()

    def to_bytes(self) -> bytes:
        record = {"format": FORMAT, "version": self.version, "lists": list(map(vars, self.lists))}
        return canonical_json(record | {"rows": self.rows and self.rows.record()}).encode()


@dataclass(frozen=True)
class RestoreConflict:
    """The watermarks that a database is behind, and the live lists that it lacks."""

    database_version: int
    marks: tuple[Watermark, ...]
    missing: tuple[MarkedList, ...]
    restored: bool
    """Whether the watermark is this database's own, and not another's."""

    @property
    def store_version(self) -> int:
        return max(mark.version for mark in self.marks)

    def mended_by(self, digest: str | None) -> bool:
        """Whether uploading the file with this digest gives a new database all that it lacks."""
        return not self.restored and all(lost.digest == digest for lost in self.missing)

    def __str__(self) -> str:
        cause = "was restored from a backup" if self.restored else "is new, and the store is not"
        elsewhere = "" if self.restored else "; for a separate deployment, give another --store"
        return (
            f"The database is behind the store: it is at policy version {self.database_version}, "
            f"and the store has seen {self.store_version}. It {cause}, so takedowns may be "
            f"missing. Use the newest database{elsewhere}. Or run `dyme recover`, with this "
            "server's --data, --database and --store, to see what was lost and to resume."
        )


class PolicyWatermark:
    """Keeps one database's watermark up to date, and refuses a database that is behind it."""

    def __init__(self, database: Database, bucket: Bucket) -> None:
        self._database, self._bucket = database, bucket
        self._trusted = False
        self._checked_at = 0.0

    def watch(self) -> None:
        """Raise unless the database is trusted. Once it is, no request waits on the store."""
        if not self._trusted:
            self.check()
        elif time.monotonic() > self._checked_at + CHECK_SECONDS:
            self._checked_at = time.monotonic()
            threading.Thread(target=self.refresh, name="policy-watermark").start()

    def distrust(self) -> None:
        self._trusted = False

    def refresh(self) -> None:
        with suppress(DymeError):  # The next request finds out, and says why.
            self.check()

    def check(self) -> bool:
        """Raise if the database is behind. False if it was trusted and the store is away."""
        self._checked_at = time.monotonic()
        try:
            conflict = self.conflict()
        except StoreError as error:
            if not self._trusted:
                raise
            log.warning("policy_marker_unread", error=str(error))
            return False
        self._trusted = conflict is None
        if conflict:
            raise PolicyBehind(str(conflict))
        return True

    def conflict(self) -> RestoreConflict | None:
        """Find what the database has lost. If it has lost nothing, update its watermark."""
        # The store first: a change that lands between the two readings then looks like no loss.
        own = self.own()
        others = [] if own else [m for m in map(self._read, self._bucket.keys(FOLDER)) if m]
        with self._database.read() as tx:
            if own and own.rows and own.version == tx.scalar(select(head.c.version)):
                return None
        mark, known = self._from_database()
        if own and own.version > mark.version:
            # The same file may have come again, under a notice that is now lost.
            missing = tuple(x for x in own.lists if x not in mark.lists)
            return RestoreConflict(mark.version, (own,), missing, restored=True)
        lost = dict.fromkeys(x for other in others for x in other.lists if x.digest not in known)
        if lost:
            return RestoreConflict(mark.version, tuple(others), tuple(lost), restored=False)
        if not self._database.read_only:
            try:
                self._write(mark, own)
            except StoreError as error:
                log.warning("policy_marker_unwritten", error=str(error))
        return None

    def own(self) -> Watermark | None:
        return self._read(self._key())

    def accept(self) -> None:
        """Take the database as it stands to be the newest."""
        self._write(self._from_database()[0], None)

    def embeddings(self, digests: Collection[str]) -> dict[str, bytes]:
        """Those of the corrections' embeddings that the store has intact, for any database."""
        keys = (key for key in self._bucket.keys(EMBEDDINGS) if PurePosixPath(key).stem in digests)
        return {digest_of(data): data for data in map(self._bucket.get, keys)}

    def _key(self) -> str:
        return f"{FOLDER}/{self._database_id()}.json"

    def _database_id(self) -> str:
        with self._database.read() as tx:
            return str(tx.scalar(select(head.c.database_id)))

    def _from_database(self) -> tuple[Watermark, set[str]]:
        """The database's watermark, and the digest of every file that it was ever given."""
        with self._database.read() as tx:
            version = tx.execute(select(head.c.version)).scalar_one()
            rows = MarkedRows.read(tx)
        listed = [row for row in rows.notices if row["kind"] == "list"]
        facts = ("digest", "filename", "reference", "claimant")
        lists = tuple(
            MarkedList(**{f: row[f] for f in facts}, effective_at=row["effective_at"].isoformat())
            for row in listed
            if row["status"] in LIVE
        )
        return Watermark(version, lists, rows), {row["digest"] for row in listed}

    def _write(self, mark: Watermark, last: Watermark | None) -> None:
        """Store a watermark, after the embeddings that it adds to the `last` one."""
        stored, folder = last.embeddings if last else set(), f"{EMBEDDINGS}/{self._database_id()}"
        with self._database.read() as tx:
            added = read_embeddings(tx, mark.embeddings - stored)
        for digest, data in added.items():
            self._bucket.put(f"{folder}/{digest}.npz", data)
        self._bucket.put(self._key(), mark.to_bytes())
        for digest in stored - mark.embeddings:
            with suppress(NotStored):  # Another process deleted it first.
                self._bucket.delete(f"{folder}/{digest}.npz")

    def _read(self, key: str) -> Watermark | None:
        try:
            record = json.loads(self._bucket.get(key))
            if record["format"] != FORMAT:
                raise StoreError(f"{key} has format {record['format']}. Upgrade dyme to read it.")
            lists = tuple(MarkedList(**x) for x in record["lists"])
            rows = MarkedRows.from_record(record["rows"]) if record.get("rows") else None
            return Watermark(int(record["version"]), lists, rows)
        except NotStored:
            return None
        except (KeyError, TypeError, ValueError) as error:
            raise StoreError(
                f"{key} in {self._bucket.location} is corrupt. "
                "If the database is the newest, delete that file."
            ) from error
