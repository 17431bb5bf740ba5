"""The demo model's artwork: sprites on a 3×3 grid, in one of seven looks (backdrops or styles)."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from dyme.demo import FOLDER

CELL = 32
GRID = 3
SIZE = CELL * GRID
SHEET = FOLDER / "artwork.png"
PASTELS = ((0.80, 0.91, 0.99), (0.84, 0.95, 0.80), (0.99, 0.96, 0.82), (0.89, 0.85, 0.98))
"""The RGB backdrops of the first four looks. The other three are the catalogue's styles."""

Pixels = NDArray[np.float32]


def read_sprites(sheet: Path) -> Pixels:
    """Read a column of square drawings as [drawing, y, x, RGBA] in 0 to 1, plus an empty one."""
    image = Image.open(sheet).convert("RGBA")
    sprites = np.asarray(image, np.float32).reshape(-1, image.width, image.width, 4) / 255
    return np.concatenate([sprites, np.zeros_like(sprites[:1])])


def over_backdrop(sprites: Pixels, backdrop: ArrayLike) -> Pixels:
    """Alpha-composite RGBA sprites over an RGB colour or pattern: [drawing, y, x, RGB]."""
    colour, alpha = sprites[..., :3], sprites[..., 3:]
    return colour * alpha + np.asarray(backdrop, np.float32) * (1 - alpha)


@cache
def cells() -> Pixels:
    """Every grid cell of the demo, as [look, subject, y, x, RGB]. The last subject is empty."""
    over = partial(over_backdrop, read_sprites(SHEET))
    y, x = np.mgrid[:CELL, :CELL][..., None]
    paper = over((0.8, 0.8, 0.8))
    umber = 0.3 * paper + 0.7 * paper.mean(-1, keepdims=True) * (1.0, 0.76, 0.48)
    neon = over(np.where((x % 16 < 2) | (y % 16 < 2), (0.50, 0.16, 0.62), (0.12, 0.10, 0.32)))
    stripes = over(np.where((x + y) % 16 < 8, (1.0, 0.66, 0.78), (1.0, 0.92, 0.94)))
    return np.stack([*map(over, PASTELS), umber, neon, stripes]).astype(np.float32)
