"""Frozen values as versioned JSON, for the tables' JSON columns."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from dyme_service.jobs.problem import Unavailable

T = TypeVar("T")
FORMAT = 1

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_record(value: object) -> dict[str, Any]:
    return {"format": FORMAT, "value": _adapter(type(value)).dump_python(value, mode="json")}


def from_record(kind: type[T], record: dict[str, Any]) -> T:
    if record["format"] != FORMAT:
        raise Unavailable(f"The record has format {record['format']}. Upgrade dyme to read it.")
    return _adapter(kind).validate_python(record["value"])
