"""The size limits on a list, and the errors with which a list is refused."""

from dataclasses import dataclass, field

from dyme.pictures import PictureLimits
from dyme_adapters.errors import DymeError


class BadList(DymeError):
    """A list that cannot be read, with the place and the cause."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f"{place}: {problem}")


class ListTooLarge(BadList):
    """The list is past one of its `ListLimits`."""


@dataclass(frozen=True)
class ListLimits:
    """Upper limits on one list's bytes, rows, depth and reference pictures."""

    max_bytes: int = 20 * 2**20
    max_rows: int = 100_000
    max_depth: int = 8
    max_pictures: int = 200
    picture: PictureLimits = field(default_factory=PictureLimits)


def too_many_rows(place: str, limits: ListLimits) -> ListTooLarge:
    return ListTooLarge(place, f"more than {limits.max_rows:,} rows. Split it into several lists.")


def too_deep(place: str, limits: ListLimits) -> ListTooLarge:
    return ListTooLarge(
        place, f"the hierarchy is more than {limits.max_depth} levels deep. Leave out some levels."
    )
