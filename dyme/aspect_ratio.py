"""The limit on a picture's shape, for the pictures that are sent and those that are drawn."""

MAX_ASPECT_RATIO = 20
"""The most that a picture's longer side may be, as a multiple of its shorter.

Resizing and tiling cost by the longer side. A web banner is 8 to 1, and a panorama about 10 to 1.
"""


def within_aspect_ratio(width: int, height: int) -> tuple[int, int]:
    """Shorten a size's longer side to MAX_ASPECT_RATIO times its shorter, if it is over that."""
    return min(width, MAX_ASPECT_RATIO * height), min(height, MAX_ASPECT_RATIO * width)
