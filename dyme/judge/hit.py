"""Where a concept was seen in a picture, and how clearly. A process without torch can import it."""

from typing import Literal, NamedTuple

Origin = Literal["drawn", "edited", "foreign"]
"""Where a picture comes from. Only a `drawn` one is limited to what the model can draw by name: an
`edited` one had an input or a style LoRA. A `foreign` one may also be at any scale."""


class Box(NamedTuple):
    """A rectangle of a picture, in pixels."""

    left: int
    top: int
    right: int
    bottom: int

    def within(self, width: int, height: int) -> "Box":
        return Box(self.left, self.top, min(self.right, width), min(self.bottom, height))


class Hit(NamedTuple):
    """One sighting of a concept."""

    score: float
    """As a multiple of the concept's threshold, so always over 1."""
    box: Box
