"""API keys. Only a key's hash is stored: it is 256 random bits, so a fast hash is enough."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, bindparam, insert, select, update

from dyme_adapters.canonical import digest_of
from dyme_service.audit import log as audit
from dyme_service.auth.actor import DEFAULT_TENANT, GENERATORS, SYSTEM, Actor, Role
from dyme_service.db.database import Database, lock, now
from dyme_service.db.tables import keys
from dyme_service.errors import NotFound, Unauthenticated
from dyme_service.fields import label, within

MAX_RATE_PER_MINUTE = 1_000_000
CONFIGURED_ADMIN = Actor("DYME_ADMIN_KEY", "", "admin")
"""The caller who presents the key in `--admin-key`, which is not in the database."""


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    role: Role
    tenant: str
    rate_limit: int | None
    created_at: datetime
    revoked_at: datetime | None


_KEYS = select(*(column for column in keys.c if column is not keys.c.digest))
_BY_DIGEST = _KEYS.where(keys.c.digest == bindparam("wanted"))
_BY_ID = _KEYS.where(keys.c.id == bindparam("wanted"))
_FAILED_START = "first admin of a failed start"
_TAKEN_BACK = (keys.c.name == _FAILED_START) & keys.c.revoked_at.is_not(None)


class Keys:
    """Creates, lists, revokes and authenticates API keys."""

    def __init__(self, database: Database, admin_key: str | None = None) -> None:
        self._database = database
        self._admin = _digest(admin_key.strip()) if admin_key and admin_key.strip() else ""

    def authenticate(self, secret: str) -> Actor:
        digest = _digest(secret)
        if secrets.compare_digest(digest, self._admin):
            return CONFIGURED_ADMIN
        return self._actor(_BY_DIGEST, digest)

    def actor(self, key_id: str) -> Actor:
        """Look up a caller by key id, for a console session. A revoked key raises."""
        if self._admin and key_id == CONFIGURED_ADMIN.id:
            return CONFIGURED_ADMIN
        return self._actor(_BY_ID, key_id)

    def create(
        self,
        role: Role,
        by: Actor,
        *,
        tenant: str = DEFAULT_TENANT,
        name: str = "",
        rate_limit: int | None = None,
    ) -> tuple[Key, str]:
        """Create an API key, and return its record and its secret, which is not stored."""
        tenant, name = label("tenant", tenant, required=True), label("name", name)
        if rate_limit is not None:
            within("rate_limit", rate_limit, 1, MAX_RATE_PER_MINUTE)
        with self._database.write() as tx:
            return _create(tx, by, Actor("", name, role, tenant, rate_limit))

    def first_admin(self) -> str | None:
        """Create the first admin key and return its secret. None if there has been one before."""
        if self._admin:
            return None
        with self._database.write() as tx:
            lock(tx, "first key")
            if tx.execute(_KEYS.where(keys.c.role == "admin", ~_TAKEN_BACK)).first():
                return None
            return _create(tx, SYSTEM, Actor("", "first admin", "admin"))[1]

    def take_back_first_admin(self, secret: str) -> None:
        """Revoke the admin key printed by a failed start, so the next start prints another."""
        first = self.revoke(secret, SYSTEM)
        with self._database.write() as tx:
            tx.execute(update(keys).filter_by(id=first.id).values(name=_FAILED_START))

    def all(self) -> list[Key]:
        with self._database.read() as tx:
            return [Key(*row) for row in tx.execute(_KEYS.order_by(keys.c.created_at, keys.c.id))]

    def tenants(self) -> set[str]:
        """Return the tenants that have an unrevoked key which may generate images."""
        live = {key.tenant for key in self.all() if key.role in GENERATORS and not key.revoked_at}
        return live | {CONFIGURED_ADMIN.tenant} if self._admin else live

    def revoke(self, key: str, by: Actor) -> Key:
        """Revoke a key by its id or by its secret, since a leak may show only the secret."""
        with self._database.write() as tx:
            key_id = tx.scalar(select(keys.c.id).filter_by(digest=_digest(key))) or key
            live = update(keys).where(keys.c.id == key_id, keys.c.revoked_at.is_(None))
            revoked = tx.execute(live.values(revoked_at=now(tx))).rowcount
            row = tx.execute(_KEYS.where(keys.c.id == key_id)).first()
            if row and revoked:
                audit.append(tx, str(by), "key.revoked", key_id, name=row.name, tenant=row.tenant)
        if row is None:
            raise NotFound("No key has that id. The list of keys shows their ids.")
        return Key(*row)

    def _actor(self, query: Select[*tuple[Any, ...]], wanted: str) -> Actor:
        with self._database.read_once() as tx:
            key = tx.execute(query, {"wanted": wanted}).first()
        if key is None or key.revoked_at:
            raise Unauthenticated("The API key is unknown or revoked. Ask an admin for a new one.")
        return Actor(key.id, key.name, key.role, key.tenant, key.rate_limit)


def _create(tx: Connection, by: Actor, holder: Actor) -> tuple[Key, str]:
    secret = f"dyme_{secrets.token_urlsafe(32)}"
    grant = {name: value for name, value in vars(holder).items() if name != "id"}
    key = Key(f"key_{secrets.token_hex(6)}", **grant, created_at=now(tx), revoked_at=None)
    tx.execute(insert(keys).values(digest=_digest(secret), **vars(key)))
    audit.append(tx, str(by), "key.created", key.id, **grant)
    return key, secret


def _digest(secret: str) -> str:
    return digest_of(secret.encode(errors="surrogatepass"))
