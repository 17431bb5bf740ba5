"""What the policy's routes share: strict bodies, paging, and the description of files."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, ConfigDict

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=2**31 - 1)]


class Body(BaseModel):
    """A JSON body with no unknown fields, so a misspelt `ends_at` grants no endless licence."""

    model_config = ConfigDict(extra="forbid")


def media(*types: str) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's description of a reply that is a file."""
    return {200: {"content": {type: {} for type in types}}}
