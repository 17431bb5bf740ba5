"""What differs between two versions of a large mapping whose values are immutable."""

from collections.abc import Mapping
from typing import TypeVar

V = TypeVar("V")


def changed(old: Mapping[str, V], new: Mapping[str, V]) -> dict[str, V]:
    """The items of `new` that `old` lacks. It is quick where most values are the same objects."""
    if old is new:
        return {}
    before = (old if isinstance(old, dict) else dict(old.items())).get
    return {
        key: value
        for key, value in new.items()
        if (was := before(key)) is not value and was != value
    }


def differing(old: Mapping[str, V], new: Mapping[str, V]) -> set[str]:
    """The keys that have come, gone or changed their value."""
    return set() if old is new else (old.keys() - new.keys()) | changed(old, new).keys()
