"""Cuts a sequence into batches, as Python 3.12's `itertools.batched` does."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := [*islice(rest, size)]:
        yield batch
