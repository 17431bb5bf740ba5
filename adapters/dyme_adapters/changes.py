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
    keys = set(changed(old, new))
    none_gone = len(old) + sum(key not in old for key in keys) == len(new)
    return keys if none_gone else keys | (old.keys() - new.keys())
