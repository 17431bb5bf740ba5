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


def frames(width: int, height: int, native: int | None, stretch: float) -> list[Box]:
    """The whole picture if its sides are at most `stretch` times apart, and else squares along it.

    Given the side of a model's own pictures, squares of that side are added, since a small model
    fills a larger picture with more subjects, and not with larger ones.
    """
    short, long = sorted((width, height))
    found = [Box(0, 0, width, height)] if long <= stretch * short else _grid(width, height, short)
    return list(dict.fromkeys([*found, *(_grid(width, height, native) if native else ())]))


def windows(fine: bool) -> Tensor:
    """[window, 4]: boxes as shares of a frame's sides. The first is the whole frame."""
    boxes = []
    for side, count in WINDOW_GRIDS if fine else WINDOW_GRIDS[:-1]:
        starts = torch.linspace(0, 1 - side, count).tolist()
        boxes += [(left, top, left + side, top + side) for top in starts for left in starts]
    return torch.tensor(boxes)


def placed(windows: Tensor, frame: Box) -> Tensor:
    """[window, 4]: the windows of one frame, in the picture's pixels. None is empty."""
    corner = torch.tensor(frame[:2] * 2)
    boxes = corner + windows.double() * (torch.tensor(frame[2:] * 2) - corner)
    ends = boxes[:, 2:].round().maximum(corner[:2] + 1)
    return torch.cat([boxes[:, :2].round().minimum(ends - 1), ends], 1).int()


def coverage(windows: Tensor, patches: int) -> Tensor:
    """[window, patch]: the share of each patch of a square grid that lies inside each window."""
    edges, starts = windows * math.isqrt(patches), torch.arange(math.isqrt(patches))
    inside = edges[:, 2:, None].minimum(starts + 1) - edges[:, :2, None].maximum(starts)
    across, down = inside.round(decimals=4).clamp(min=0).unbind(1)
    return (down[:, :, None] * across[:, None]).flatten(1)


def _grid(width: int, height: int, side: int) -> list[Box]:
    across, down = _spans(width, side), _spans(height, side)
    return [Box(left, top, right, bottom) for top, bottom in down for left, right in across]


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    """Intervals that cover a length, and overlap by a third so that a subject is whole in one."""
    side = min(length, max(side, math.ceil(3 * length / (2 * MAX_FRAMES + 1))))
    starts = [*range(0, length - side, math.ceil(2 * side / 3)), length - side]
    return [(start, start + side) for start in starts]
