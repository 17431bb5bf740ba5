"""A key's rate limit. Work is charged when it is admitted, whether or not it then succeeds.

Each charge is an ended row in `jobs`, which no worker claims. Its `turn` is the amount, and its
`ended_at` is when it stops counting. Every API process therefore sees the same charges.
"""

import math
import uuid
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, select

from dyme_service.auth.actor import Actor
from dyme_service.db.database import Database, lock, now
from dyme_service.db.tables import jobs
from dyme_service.jobs.problem import Throttled

Unit = Literal["images", "checks"]
"""What is counted. A key has its whole limit for each."""
WINDOW = timedelta(minutes=1)
_UNUSED = {"request_id": "", "body_digest": "", "link_secret": "", "attempt": 0, "deliveries": 0}
"""Values for the columns that only a job needs."""


def charge(database: Database, caller: Actor, unit: Unit, amount: int = 1) -> None:
    """Count `amount` against the caller's rate limit, or raise Throttled and count nothing.

    An amount over the whole limit is admitted alone, and counts for as many minutes as it needs.
    """
    if not (limit := caller.rate_limit):
        return
    kind = f"charge:{unit}"
    own = (jobs.c.key_id == caller.id) & (jobs.c.kind == kind)
    with database.write() as tx:
        lock(tx, f"rate.{caller.id}")
        moment = now(tx)
        tx.execute(jobs.delete().where(own, jobs.c.ended_at <= moment))
        if free_at := _free_at(tx, own, max(0, limit - amount)):
            wait = math.ceil((free_at - moment).total_seconds())
            problem = f"This key may ask for {limit} {unit} a minute, and this counts as {amount}."
            raise Throttled("rate_limited", f"{problem} Try again in {wait} s.", wait)
        until = moment + WINDOW * max(1, amount / limit)
        row = {"id": uuid.uuid4().hex, "kind": kind, "status": "succeeded", "request": {}}
        row |= {"tenant": caller.tenant, "key_id": caller.id, "turn": amount}
        tx.execute(jobs.insert().values(**row, **_UNUSED, created_at=moment, ended_at=until))


def _free_at(tx: Connection, charges: ColumnElement[bool], most: int) -> datetime | None:
    """When the `charges` will have fallen to a total of `most`, or None if they already have."""
    total = func.sum(jobs.c.turn).over(order_by=jobs.c.ended_at.desc())
    running = select(jobs.c.ended_at, total.label("total")).where(charges).subquery()
    return tx.scalar(select(func.max(running.c.ended_at)).where(running.c.total > most))
