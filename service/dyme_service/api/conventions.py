"""Types that routes share: strict JSON bodies, paging parameters, and replies that are files."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, ConfigDict

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=2**31 - 1)]


class Body(BaseModel):
    """A JSON request body that refuses unknown fields, so that a misspelt one is not ignored."""

    model_config = ConfigDict(extra="forbid")


def media(*types: str) -> dict[int | str, dict[str, Any]]:
    """Describe for OpenAPI a 200 reply that is a file of one of these media types."""
    return {200: {"content": {type: {} for type in types}}}
