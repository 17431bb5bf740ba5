"""Counts each end user's requests for listed concepts, so that a repeat infringer can be found."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from dyme_service.auth.actor import Actor
from dyme_service.db.database import Database, now
from dyme_service.db.schema import storable
from dyme_service.db.search_tables import user_counts
from dyme_service.db.upsert import upsert


@dataclass(frozen=True)
class UserCount:
    """An end user's requests that named or showed a listed concept without a licence."""

    user: str
    tenant: str
    named: int
    """The requests whose prompts named or described one."""
    shown: int
    """The other requests in whose pictures the judge saw one. These include its false alarms."""
    refused: int
    """How many of both kinds were refused, and so have no receipt."""
    last_at: datetime


def count_user(
    tx: Connection, tenant: str, user: str | None, *, named: bool, shown: bool, refused: bool
) -> None:
    """Count one request, if it has a user and named or showed a listed concept."""
    if user and (named or shown):
        counts = UserCount(user, tenant, int(named), int(not named), int(refused), now(tx))
        upsert(tx, user_counts, [vars(counts)], add=("named", "shown", "refused"))


@dataclass(frozen=True)
class Users:
    """Finds the counts of the end users that a reader may see."""

    database: Database

    def find(
        self, user: str | None, tenant: str | None, reader: Actor, limit: int, offset: int
    ) -> list[UserCount]:
        """List one user or all, those who most often named a listed concept first."""
        columns, query = user_counts.c, select(user_counts)
        for only in filter(None, (tenant, reader.visible_tenant)):
            query = query.filter_by(tenant=storable(only))
        query = query.filter_by(user=user) if user else query
        query = query.order_by(columns.named.desc(), columns.shown.desc(), "tenant", "user")
        with self.database.read() as tx:
            return [UserCount(*row) for row in tx.execute(query.limit(limit).offset(offset))]
