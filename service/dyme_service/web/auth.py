"""FastAPI dependencies that authenticate a bearer API key, and require it to have a role."""

from typing import Annotated, Any

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from dyme_service.auth.actor import ADMINS, GENERATORS, OFFICERS, READERS, ROLES, Actor, Role
from dyme_service.errors import Unauthenticated
from dyme_service.web.dependencies import KeysDep

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _key_for(roles: tuple[Role, ...]) -> Any:
    def authorize(bearer: _Bearer, keys: KeysDep) -> Actor:
        if bearer is None:
            raise Unauthenticated("Send an API key, in the header Authorization: Bearer KEY.")
        actor = keys.authenticate(bearer.credentials)
        actor.require(roles)
        return actor

    return Depends(authorize)


AnyKey = Annotated[Actor, _key_for(ROLES)]
Generator = Annotated[Actor, _key_for(GENERATORS)]
Auditor = Annotated[Actor, _key_for(READERS)]
Officer = Annotated[Actor, _key_for(OFFICERS)]
Admin = Annotated[Actor, _key_for(ADMINS)]
