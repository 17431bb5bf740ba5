"""The store's record of the newest policy version, which reveals a restored database.

Each database has its own watermark, so that several deployments can draw on one store. A database
with none yet must hold every list that the others have: it may be standing in for one.
"""

import json
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import PurePosixPath

import structlog
from sqlalchemy import select

from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError, NotStored, StoreError
from dyme_service.auth.actor import SYSTEM
from dyme_service.auth.keys import Keys
from dyme_service.db.database import Database
from dyme_service.db.tables import head, keys
from dyme_service.errors import PolicyBehind
from dyme_service.policy.corrections import read_embeddings
from dyme_service.policy.watermark_file import FORMAT, LIST_FACTS, REVOKED_KEYS, Columns, Watermark

FOLDER = "policy"
EMBEDDINGS = "corrections"
"""The folder of the corrections' embeddings, which are too large to rewrite with each change."""
CHECK_SECONDS = 5.0
"""How often a serving process compares its database with the store, off the request's path."""
log = structlog.get_logger()


@dataclass(frozen=True)
class RestoreConflict:
    """The watermarks that a database is behind, and the live notices that it lacks."""

    database_version: int
    marks: list[Watermark]
    missing: list[Columns]
    restored: bool
    """Whether the watermark is this database's own, and not another's."""

    @property
    def store_version(self) -> int:
        return max(mark.version for mark in self.marks)

    def mended_by(self, digest: str | None) -> bool:
        """Whether uploading the file with this digest gives a new database all that it lacks."""
        lists = (row for row in self.missing if row["kind"] == "list")
        return not self.restored and all(row["digest"] == digest for row in lists)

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
            version, revoked = tx.scalar(select(head.c.version)), set(tx.scalars(REVOKED_KEYS))
            valid = set(tx.scalars(select(keys.c.id).filter_by(revoked_at=None)))
        marked = set(own.revoked_keys if own else ())
        if not self._database.read_only:
            for id in valid & marked:  # A backup brought it back. That needs nobody's decision.
                Keys(self._database).revoke(id, SYSTEM)
        if own and own.whole and own.version == version and revoked <= marked:
            return None
        mark = self._from_database(own)
        if own and own.version > mark.version:
            # The same file may have come again, under a notice that is now lost.
            facts = itemgetter(*LIST_FACTS)
            kept = set(map(facts, mark.live))
            missing = [row for row in own.live if facts(row) not in kept]
            return RestoreConflict(mark.version, [own], missing, restored=True)
        known = {row["digest"] for row in mark.notices}
        missing = [row for other in others for row in other.live if row["digest"] not in known]
        if any(row["kind"] == "list" for row in missing):
            return RestoreConflict(mark.version, others, missing, restored=False)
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
        self._write(self._from_database(self.own()), None)

    def embeddings(self, digests: Collection[str]) -> dict[str, bytes]:
        """Those of the corrections' embeddings that the store has intact, for any database."""
        files = (key for key in self._bucket.keys(EMBEDDINGS) if PurePosixPath(key).stem in digests)
        return {digest_of(data): data for data in map(self._bucket.get, files)}

    def _key(self) -> str:
        return f"{FOLDER}/{self._database_id()}.json"

    def _database_id(self) -> str:
        with self._database.read() as tx:
            return str(tx.scalar(select(head.c.database_id)))

    def _from_database(self, last: Watermark | None) -> Watermark:
        """No revoked key is forgotten: one that this backup lacks may be valid in another."""
        with self._database.read() as tx:
            mark = Watermark.read(tx)
        revoked = {*mark.revoked_keys, *(last.revoked_keys if last else ())}
        return replace(mark, revoked_keys=sorted(revoked))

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
            return Watermark.from_record(record)
        except NotStored:
            return None
        except (KeyError, TypeError, ValueError) as error:
            raise StoreError(
                f"{key} in {self._bucket.location} is corrupt. "
                "If the database is the newest, delete that file."
            ) from error
