"""A key's rate limit. It holds for its jobs and for its checks, each counted apart."""

import math
from datetime import datetime, timedelta

from sqlalchemy import Connection, Table, select

from dyme_service.auth.actor import Actor
from dyme_service.jobs.problem import Throttled

WINDOW = timedelta(minutes=1)


def check_rate(tx: Connection, started: Table, caller: Actor, moment: datetime) -> None:
    """Raise Throttled if the caller may not add a row to `started` yet."""
    if not caller.rate_limit:
        return
    blocking = tx.scalar(
        select(started.c.created_at)
        .where(started.c.key_id == caller.id, started.c.created_at > moment - WINDOW)
        .order_by(started.c.created_at.desc())
        .offset(caller.rate_limit - 1)
        .limit(1)
    )
    if blocking:
        wait = math.ceil((blocking + WINDOW - moment).total_seconds())
        limit = f"This key may start {caller.rate_limit} {started.name} a minute."
        raise Throttled("rate_limited", f"{limit} Try again in {wait} s.", wait)
