"""Pagination for the console's tables, which may have 100,000 rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

T = TypeVar("T")
ROWS_PER_PAGE = 50
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    first: int
    """The position of this page's first row in the whole table, counted from 1."""
    more: bool
    total: int | None = None


def page_of(whole: Sequence[T], number: int, size: int = ROWS_PER_PAGE) -> Page[T]:
    """Take one page of a sequence. A page number past the end gives the last page."""
    number = max(1, min(number, -(-len(whole) // size)))
    start = (number - 1) * size
    return Page(
        whole[start : start + size], number, start + 1, start + size < len(whole), len(whole)
    )


def page_from(
    fetch: Callable[[int, int], Sequence[T]], number: int, size: int = ROWS_PER_PAGE
) -> Page[T]:
    """Read one page with `fetch(limit, offset)`. A page number past the end gives the first."""
    start = (number - 1) * size
    rows = fetch(size + 1, start)
    if number > 1 and not rows:
        return page_from(fetch, 1, size)
    return Page(rows[:size], number, start + 1, len(rows) > size)
