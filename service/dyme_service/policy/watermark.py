"""The store's record of the newest policy version, which reveals a restored database.

Each database has its own watermark, so that several deployments can draw on one store. A database
with none yet must hold every list that the others have: it may be standing in for one.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

import structlog
from sqlalchemy import select

from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import canonical_json
from dyme_adapters.errors import DymeError, NotStored, StoreError
from dyme_service.db.database import Database
from dyme_service.db.tables import head, notices
from dyme_service.errors import PolicyBehind
from dyme_service.policy.notices.notice import LIVE

FORMAT = 1
FOLDER = "policy"
INTERVAL = 5.0
log = structlog.get_logger()


@dataclass(frozen=True)
class MarkedList:
    digest: str
    filename: str
    reference: str
    claimant: str
    effective_at: str


@dataclass(frozen=True)
class Watermark:
    version: int
    lists: tuple[MarkedList, ...]
    """The lists of the live notices."""


@dataclass(frozen=True)
class RestoreConflict:
    database_version: int
    store_version: int
    missing: tuple[MarkedList, ...]
    restored: bool
    """Whether the watermark is this database's own, and not another's."""

    def mended_by(self, digest: str | None) -> bool:
        """Whether the database is merely new, and one list is all that was in force."""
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
    def __init__(self, database: Database, bucket: Bucket) -> None:
        self._database, self._bucket = database, bucket
        self._trusted = False
        self._checked_at = 0.0

    def watch(self) -> None:
        """Raise unless the database is trusted. Once it is, no request waits on the store."""
        if not self._trusted:
            self.check()
        elif time.monotonic() > self._checked_at + INTERVAL:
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
        """What the database has lost. If nothing, its watermark is brought up to date."""
        # The store first: a change that lands between the two readings then looks like no loss.
        own = self.own()
        others = [] if own else [m for m in map(self._read, self._bucket.keys(FOLDER)) if m]
        mark, known = self._from_database()
        marks = [own] if own else others
        missing = tuple(dict.fromkeys(x for m in marks for x in m.lists if x.digest not in known))
        if (own and own.version > mark.version) or (others and missing):
            if own:  # The same file may have come again, under a notice that is now lost.
                missing = tuple(x for x in own.lists if x not in mark.lists)
            return RestoreConflict(
                mark.version, max(m.version for m in marks), missing, own is not None
            )
        if (own is None or own.version < mark.version) and not self._database.read_only:
            try:
                self._write(mark)
            except StoreError as error:
                log.warning("policy_marker_unwritten", error=str(error))
        return None

    def own(self) -> Watermark | None:
        return self._read(self._key())

    def accept(self) -> None:
        """Take the database as it stands to be the newest."""
        self._write(self._from_database()[0])

    def _key(self) -> str:
        with self._database.read() as tx:
            return f"{FOLDER}/{tx.scalar(select(head.c.database_id))}.json"

    def _from_database(self) -> tuple[Watermark, set[str]]:
        """The database's watermark, and the digest of every file that it was ever given."""
        with self._database.read() as tx:
            version = tx.execute(select(head.c.version)).scalar_one()
            rows = tx.execute(select(notices).filter_by(kind="list").order_by("number")).all()
        lists = tuple(
            MarkedList(n.digest, n.filename, n.reference, n.claimant, n.effective_at.isoformat())
            for n in rows
            if n.status in LIVE
        )
        return Watermark(version, lists), {n.digest for n in rows}

    def _write(self, mark: Watermark) -> None:
        self._bucket.put(self._key(), canonical_json({"format": FORMAT, **asdict(mark)}).encode())

    def _read(self, key: str) -> Watermark | None:
        try:
            record = json.loads(self._bucket.get(key))
            if record["format"] != FORMAT:
                raise StoreError(f"{key} has format {record['format']}. Upgrade dyme to read it.")
            return Watermark(
                int(record["version"]), tuple(MarkedList(**x) for x in record["lists"])
            )
        except NotStored:
            return None
        except (KeyError, TypeError, ValueError) as error:
            raise StoreError(
                f"{key} in {self._bucket.location} is corrupt. "
                "If the database is the newest, delete that file."
            ) from error
