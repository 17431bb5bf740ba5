"""Square views that cover a picture of any shape, since an encoder sees only a centre square."""

import math
from collections.abc import Sequence

from dyme.judge.hit import Box


def views(width: int, height: int, sides: Sequence[float], overlap: float = 0.5) -> list[Box]:
    """For each side, in pixels, a grid of squares that share at least `overlap` with the next."""
    fitting = dict.fromkeys(max(1, round(min(side, width, height))) for side in sides)
    return [
        Box(left, top, left + side, top + side)
        for side in fitting
        for top in _starts(height, side, overlap)
        for left in _starts(width, side, overlap)
    ]


def _starts(length: int, side: int, overlap: float) -> list[int]:
    gaps = math.ceil((length - side) / (side * (1 - overlap)) - 0.05)
    return [round(number * (length - side) / max(1, gaps)) for number in range(gaps + 1)]
