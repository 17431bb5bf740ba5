"""The model's pictures: up to five drawings on a grid of any shape, over a plain backdrop."""

from functools import cache

import numpy as np
from PIL import Image

from benchmarks.lookalikes import FOLDER
from dyme.demo.artwork import CELL, Pixels

SHEET = FOLDER / "artwork.png"
BACKDROPS = ((0.98, 0.86, 0.88), (0.74, 0.90, 0.86), (0.78, 0.82, 0.96))


@cache
def sprites() -> Pixels:
    """The drawings, and last an empty one: [drawing, y, x, RGBA], from 0 to 1."""
    sheet = np.asarray(Image.open(SHEET), dtype=np.float32).reshape(-1, CELL, CELL, 4) / 255
    return np.concatenate([sheet, np.zeros_like(sheet[:1])])


def cells(backdrop: Pixels) -> Pixels:
    """Each of `sprites()` over an RGB colour: [drawing, y, x, RGB]."""
    colour, alpha = sprites()[..., :3], sprites()[..., 3:]
    return colour * alpha + backdrop * (1 - alpha)
