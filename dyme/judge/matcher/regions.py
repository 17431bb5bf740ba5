"""From a likeness at each patch to the part of a picture that holds a subject."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from dyme.judge.hit import Box

CELLS = 32
"""A heat map's cells along the side of a square picture."""
WHOLE, CORE = 0.5, 0.75
"""The shares of the peak heat over which a cell is of the subject, and of its likest part."""
MARGIN = 1.15


def heat_map(size: tuple[int, int], tiles: Sequence[Box], values: Tensor) -> Tensor:
    """[y, x]: the mean of the tiles that cover each cell. `values` is [tile, patch]."""
    scale = CELLS / math.sqrt(size[0] * size[1])
    total = torch.zeros(2, round(size[1] * scale), round(size[0] * scale))
    for tile, patches in zip(tiles, values, strict=True):
        left, top, right, bottom = (round(edge * scale) for edge in tile)
        square = patches.view(1, 1, math.isqrt(len(patches)), -1)
        cells = total[:, top:bottom, left:right]
        cells[0] += F.interpolate(square, cells.shape[1:], mode="bilinear")[0, 0]
        cells[1] += 1
    return total[0] / total[1].clamp(min=1)


def hottest(heat: Tensor, size: tuple[int, int], level: float) -> Box:
    """The rectangle with the most heat over `level`, where 0 is the background and 1 the peak."""
    excess = heat - heat.quantile(0.1).lerp(heat.max(), level)
    sums = F.pad(excess.cumsum(0).cumsum(1), (1, 0, 1, 0))
    bands = sums[None] - sums[:, None]  # [top, bottom, x]
    bands *= torch.ones(bands.shape[:2]).triu()[..., None]
    inside = (bands[:, :, None] - bands[..., None]).triu()  # [top, bottom, left, right]
    if inside.max() <= 0:
        return Box(0, 0, *size)
    top, bottom, left, right = map(int, torch.unravel_index(inside.argmax(), inside.shape))
    across, down = size[0] / heat.shape[1], size[1] / heat.shape[0]
    edges = (left * across, top * down, right * across, bottom * down)
    return Box(*map(math.floor, edges[:2]), *map(math.ceil, edges[2:]))


def framed(box: Box, size: tuple[int, int]) -> Box:
    """A square around a box, inside the picture unless the box is too long for that."""
    longest = max(box.right - box.left, box.bottom - box.top)
    side = round(min(longest * MARGIN, max(longest, min(size))))

    def start(low: int, high: int, length: int) -> int:
        return sorted((0, (low + high - side) // 2, length - side))[1]

    left, top = start(box.left, box.right, size[0]), start(box.top, box.bottom, size[1])
    return Box(left, top, left + side, top + side)


def overlap(first: Box, second: Box) -> float:
    """The area that two boxes share, over the area that they cover."""
    across = min(first.right, second.right) - max(first.left, second.left)
    down = min(first.bottom, second.bottom) - max(first.top, second.top)
    shared = max(across, 0) * max(down, 0)
    return shared / (sum((b.right - b.left) * (b.bottom - b.top) for b in (first, second)) - shared)
