"""What these routes share on the wire: strict bodies, paging and downloads."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, ConfigDict

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=2**31 - 1)]


class Body(BaseModel):
    """A misspelt `ends_at` must not grant a licence for ever."""

    model_config = ConfigDict(extra="forbid")


def media(*types: str) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's description of a reply that is a file."""
    return {200: {"content": {type: {} for type in types}}}
