"""Concepts that are left alone until someone asks: training failed, or they were rolled back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, select

from dyme_service.db.release_tables import holds
from dyme_service.db.upsert import upsert

ROLLBACK = "rollback"


@dataclass(frozen=True)
class Hold:
    """One reason for which a concept is not trained."""

    concept: str
    cause: str
    """The cause is ROLLBACK, which stops every recipe, or the one recipe that failed."""
    reason: str
    digest: str = ""
    """The digest of the adapter that was rolled back."""


Holds = Mapping[str, Mapping[str, Hold]]
"""One model's holds, by concept and then by cause."""


def read(tx: Connection, fingerprint: str) -> Holds:
    found = defaultdict[str, dict[str, Hold]](dict)
    for row in tx.execute(select(holds).filter_by(fingerprint=fingerprint)):
        found[row.concept][row.cause] = Hold(row.concept, row.cause, row.reason, row.digest)
    return dict(found)


def place(tx: Connection, fingerprint: str, new: list[Hold]) -> None:
    upsert(tx, holds, [{"fingerprint": fingerprint, **vars(hold)} for hold in new])


def lift(tx: Connection, fingerprint: str, old: Iterable[Hold]) -> None:
    which = delete(holds).filter_by(
        fingerprint=fingerprint, concept=bindparam("id"), cause=bindparam("why")
    )
    if rows := [{"id": hold.concept, "why": hold.cause} for hold in old]:
        tx.execute(which, rows)
