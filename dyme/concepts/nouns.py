"""Things that a picture can show. data/NOTICE credits the sources."""

from functools import cache
from importlib.resources import files


@cache
def common_nouns() -> tuple[str, ...]:
    """Concrete English nouns, commonest first."""
    return tuple(files(__package__).joinpath("data/nouns.txt").read_text("ascii").split())
