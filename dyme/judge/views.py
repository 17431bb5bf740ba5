"""Square views that cover a picture of any shape, since an encoder sees only a centre square."""

import math
from collections.abc import Sequence

from dyme.judge.hit import Box

SIDES = (1, 2 / 3, 1 / 3)
"""The scales that a judge may look at, as shares of the side of the model's own pictures."""
MAX_ENLARGEMENT = 4
"""Skip a scale whose tiles the judge would enlarge by more than this. It already sees every pixel
of the scale above, and the finest scale has five sixths of the tiles."""


def useful_sides(native: int, judged: int) -> list[float]:
    """The scales to try, given the side in pixels of a model's pictures and the judge's input."""
    return [side for side in SIDES if side == 1 or side * native * MAX_ENLARGEMENT >= judged]


def views(width: int, height: int, sides: Sequence[float], overlap: float = 0.5) -> list[Box]:
    """For each side, in pixels, a grid of squares that share at least `overlap` with the next."""
    fitting = dict.fromkeys(max(1, round(min(side, width, height))) for side in sides)
    return [
        Box(left, top, left + side, top + side)
        for side in fitting
        for top in _starts(height, side, overlap)
        for left in _starts(width, side, overlap)
    ]


def tiles(width: int, height: int, unit: int, sides: Sequence[float]) -> list[Box]:
    """Squares of those shares of `unit` pixels, at even strides. The last may overhang.

    Every size of picture gets the same strides, so a subject is framed as it was in calibration.
    """
    boxes = []
    for share in sides:
        side = max(1, round(unit * share))
        stride = max(1, min(math.ceil(side / 2), round(unit / 3)))
        lefts, tops = (range(0, max(0, each - side) + stride, stride) for each in (width, height))
        boxes += [Box(left, top, left + side, top + side) for top in tops for left in lefts]
    return boxes


def _starts(length: int, side: int, overlap: float) -> list[int]:
    gaps = math.ceil((length - side) / (side * (1 - overlap)) - 0.05)
    return [round(number * (length - side) / max(1, gaps)) for number in range(gaps + 1)]
