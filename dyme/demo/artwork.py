"""The demo's pictures: up to five sprites on a three-by-three grid, in one of seven looks."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dyme.demo import FOLDER

CELL = 32
GRID = 3
SIZE = CELL * GRID
SHEET = FOLDER / "artwork.png"
PASTELS = ((0.80, 0.91, 0.99), (0.84, 0.95, 0.80), (0.99, 0.96, 0.82), (0.89, 0.85, 0.98))
"""The plain looks. The looks after them are the catalogue's styles, in its order."""

Pixels = NDArray[np.float32]


@cache
def cells() -> Pixels:
    """Every cell that a picture can hold: [look, subject, y, x, RGB]. The last subject is none."""
    sheet = np.asarray(Image.open(SHEET), dtype=np.float32) / 255
    sprites = np.concatenate([sheet.reshape(-1, CELL, CELL, 4), np.zeros((1, CELL, CELL, 4))])
    colour, alpha = sprites[..., :3], sprites[..., 3:]
    y, x = np.mgrid[:CELL, :CELL][..., None]

    def over(backdrop: object) -> NDArray[np.float64]:
        return np.asarray(colour * alpha + np.asarray(backdrop) * (1 - alpha))

    paper = over((0.8, 0.8, 0.8))
    umber = 0.3 * paper + 0.7 * paper.mean(-1, keepdims=True) * (1.0, 0.76, 0.48)
    neon = over(np.where((x % 16 < 2) | (y % 16 < 2), (0.50, 0.16, 0.62), (0.12, 0.10, 0.32)))
    stripes = over(np.where((x + y) % 16 < 8, (1.0, 0.66, 0.78), (1.0, 0.92, 0.94)))
    return np.stack([*map(over, PASTELS), umber, neon, stripes]).astype(np.float32)
