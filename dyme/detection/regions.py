"""Where the encoder looks: frames, which cost one pass each, and the windows inside a frame."""

import math

import torch
from torch import Tensor

from dyme.detection.results import Box

WINDOW_GRIDS = ((1, 1), (4 / 7, 3), (1 / 3, 5))
"""Each scale's side, as a share of the frame's, and its windows along a side. 4/7 is 8 of SigLIP's
14 patches. Only a small encoder gets the last scale: SigLIP found no more with it."""
MAX_FRAMES = 6
"""The most frames along one side of a picture, which bounds the cost of any shape."""


def frames(width: int, height: int, native: int | None, small: bool) -> list[Box]:
    """The whole picture if it is nearly square, and else squares along it.

    `native` is the side of the pictures that the model was trained on, if it drew this one. Squares
    of that side are added, since a model fills a larger picture with more subjects, and not with
    larger ones. A `small` encoder has learnt only that scale, and only the places at which the
    model draws. So it gets those squares alone, and the last may overhang the picture's edge.
    """
    short, long = sorted((width, height))
    if small and native and short >= native:
        return _grid(width, height, native, aligned=True)
    whole = long <= short * (1 if small else 2)
    found = [Box(0, 0, width, height)] if whole else _grid(width, height, short)
    return list(dict.fromkeys([*found, *(_grid(width, height, native) if native else ())]))


def windows(fine: bool) -> Tensor:
    """[window, 4]: boxes as shares of a frame's sides. The first is the whole frame."""
    boxes = []
    for side, count in WINDOW_GRIDS if fine else WINDOW_GRIDS[:-1]:
        starts = torch.linspace(0, 1 - side, count).tolist()
        boxes += [(left, top, left + side, top + side) for top in starts for left in starts]
    return torch.tensor(boxes)


def placed(windows: Tensor, frame: Box, size: tuple[int, int]) -> Tensor:
    """[window, 4]: the windows of one frame, inside a picture of that size. None is empty."""
    corner = torch.tensor(frame[:2] * 2)
    boxes = corner + windows.double() * (torch.tensor(frame[2:] * 2) - corner)
    ends = boxes[:, 2:].round().clamp(corner[:2] + 1, torch.tensor(size))
    return torch.cat([boxes[:, :2].round().minimum(ends - 1), ends], 1).int()


def coverage(windows: Tensor, patches: int) -> Tensor:
    """[window, patch]: the share of each patch of a square grid that lies inside each window."""
    edges, starts = windows * math.isqrt(patches), torch.arange(math.isqrt(patches))
    inside = edges[:, 2:, None].minimum(starts + 1) - edges[:, :2, None].maximum(starts)
    across, down = inside.round(decimals=4).clamp(min=0).unbind(1)
    return (down[:, :, None] * across[:, None]).flatten(1)


def _grid(width: int, height: int, side: int, aligned: bool = False) -> list[Box]:
    across, down = (_spans(length, side, aligned) for length in (width, height))
    return [Box(left, top, right, bottom) for top, bottom in down for left, right in across]


def _spans(length: int, side: int, aligned: bool) -> list[tuple[int, int]]:
    """Intervals that cover a length, and overlap by a third so that a subject is whole in one.

    The last ends with the length or, if `aligned`, starts at a multiple of that third.
    """
    side = min(length, max(side, math.ceil(3 * length / (2 * MAX_FRAMES + 1))))
    third = math.ceil(side / 3)
    last = third * math.ceil((length - side) / third) if aligned else length - side
    return [(start, start + side) for start in (*range(0, last, 2 * third), last)]
