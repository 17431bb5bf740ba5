"""A key's rate limit. Work is charged when it is admitted, whether or not it then succeeds.

Charges are rows in the database, so every API process counts the same ones.
"""

import math
import uuid
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, select

from dyme_service.auth.actor import Actor
from dyme_service.db.database import Database, lock, now
from dyme_service.db.tables import charges
from dyme_service.jobs.problem import Throttled

Unit = Literal["images", "checks"]
"""What is counted. A key has its whole limit for each."""
WINDOW = timedelta(minutes=1)


def charge(database: Database, caller: Actor, unit: Unit, amount: int = 1) -> None:
    """Count `amount` against the caller's rate limit, or raise Throttled and count nothing.

    An amount over the whole limit is admitted alone, and counts for as many minutes as it needs.
    """
    if not (limit := caller.rate_limit):
        return
    own = (charges.c.key_id == caller.id) & (charges.c.unit == unit)
    with database.write() as tx:
        lock(tx, f"rate.{caller.id}")
        moment = now(tx)
        tx.execute(charges.delete().where(own, charges.c.ends_at <= moment))
        if free_at := _free_at(tx, own, max(0, limit - amount)):
            wait = math.ceil((free_at - moment).total_seconds())
            problem = f"This key may ask for {limit} {unit} a minute, and this counts as {amount}."
            raise Throttled("rate_limited", f"{problem} Try again in {wait} s.", wait)
        row = {"id": uuid.uuid4().hex, "key_id": caller.id, "unit": unit, "amount": amount}
        tx.execute(charges.insert().values(**row, ends_at=moment + WINDOW * max(1, amount / limit)))


def _free_at(tx: Connection, which: ColumnElement[bool], most: int) -> datetime | None:
    """When some charges will have fallen to a total of `most`, or None if they already have."""
    total = func.sum(charges.c.amount).over(order_by=charges.c.ends_at.desc())
    running = select(charges.c.ends_at, total.label("total")).where(which).subquery()
    return tx.scalar(select(func.max(running.c.ends_at)).where(running.c.total > most))
