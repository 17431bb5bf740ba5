"""Where a concept was seen in a picture, and how clearly. A process without torch can import it."""

from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle of a picture, in pixels."""

    left: int
    top: int
    right: int
    bottom: int


class Hit(NamedTuple):
    """One sighting of a concept."""

    score: float
    """As a multiple of the concept's threshold, so always over 1."""
    box: Box
