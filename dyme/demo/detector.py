"""What a demo picture shows, found by matching each cell against the artwork.

It learns nothing and shares nothing with the judge, so it can measure the judge, and the erasure
that the judge has verified.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from dyme.demo.artwork import CELL, PASTELS, cells
from dyme.demo.catalogue import styles, subjects

LIKENESS = 0.75
"""The correlation with a sprite, backdrop removed, from which a cell counts as showing it."""
FAINTEST = 0.4
"""The share of the sprite's contrast below which a cell counts as empty."""


def detect(images: Sequence[Image.Image]) -> list[set[str]]:
    """The names of the subjects, and of the style, in each picture."""
    return [_shown(image) for image in images]


def _shown(image: Image.Image) -> set[str]:
    pixels = np.asarray(image.convert("RGB"), dtype=np.float32) / 255
    rows, columns = image.height // CELL, image.width // CELL  # a part of a cell is left out
    whole = pixels[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns, CELL, 3)
    tiles = whole.swapaxes(1, 2).reshape(rows * columns, -1)
    artwork = cells().reshape(*cells().shape[:2], -1)  # [look, subject, pixel]
    look = int(np.abs(np.median(tiles, axis=0) - artwork[:, -1]).mean(-1).argmin())
    backdrop = tiles[np.abs(tiles - artwork[look, -1]).mean(-1).argmin()]
    drawn, sprites = tiles - backdrop, artwork[look, :-1] - artwork[look, -1]
    contrast = np.linalg.norm(sprites, axis=1)
    overlap = drawn @ sprites.T / contrast  # [cell, subject]
    likeness = overlap / (np.linalg.norm(drawn, axis=1, keepdims=True) + 1e-6)
    names = {
        subjects()[best].name
        for cell, best in enumerate(likeness.argmax(1))
        if likeness[cell, best] >= LIKENESS and overlap[cell, best] >= FAINTEST * contrast[best]
    }
    if look >= len(PASTELS):
        names.add(styles()[look - len(PASTELS)].name)
    return names
