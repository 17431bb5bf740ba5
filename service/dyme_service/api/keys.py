"""The routes that create, list and revoke API keys."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from dyme_service.api.conventions import Body
from dyme_service.auth.actor import DEFAULT_TENANT, Role
from dyme_service.auth.keys import MAX_RATE_PER_MINUTE, Key
from dyme_service.web.auth import Admin
from dyme_service.web.dependencies import KeysDep

router = APIRouter(prefix="/keys", tags=["keys"])


class KeyRequest(Body):
    role: Role
    tenant: str = DEFAULT_TENANT
    name: str = ""
    rate_limit: int | None = Field(
        None, ge=1, le=MAX_RATE_PER_MINUTE, description="Default images, and checks, a minute."
    )


@dataclass(frozen=True)
class NewKey(Key):
    key: str
    """The secret to send as a bearer token. Only this reply ever shows it."""


@router.post("", status_code=201)
def create_key(body: KeyRequest, actor: Admin, keys: KeysDep) -> NewKey:
    """Create a key. The reply holds its secret, which cannot be shown again."""
    key, secret = keys.create(by=actor, **body.model_dump())
    return NewKey(**vars(key), key=secret)


@router.get("")
def list_keys(actor: Admin, keys: KeysDep) -> list[Key]:
    return keys.all()


@router.delete("/{key_id}")
def revoke_key(key_id: str, actor: Admin, keys: KeysDep) -> Key:
    """Revoke an API key. Its next request is refused, and it stays in the list of keys."""
    return keys.revoke(key_id, actor)
