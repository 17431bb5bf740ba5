"""Finds what a small model's picture shows, by template matching against its artwork.

It learns nothing and shares nothing with the judge, so it can measure the judge, and the erasure
that the judge has verified.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from dyme.demo.artwork import CELL, PASTELS, cells, read_sprites
from dyme.demo.catalogue import styles, subjects

MIN_CORRELATION = 0.75
"""A window shows a sprite from this cosine between the two, with the backdrop subtracted."""
MIN_CONTRAST = 0.4
"""A window is empty if it has less than this share of the sprite's contrast with the backdrop."""
STRIDES_PER_SIDE = 4
"""The sliding window's stride is a drawing's side divided by this."""


def detect(images: Sequence[Image.Image]) -> list[set[str]]:
    """The names of the subjects and of the style in each of the demo model's pictures."""
    return [_shown(image) for image in images]


def _shown(image: Image.Image) -> set[str]:
    tiles = _windows(image, CELL, stride=CELL).reshape(-1, CELL * CELL * 3)
    artwork = cells().reshape(*cells().shape[:2], -1)  # [look, subject, pixel]
    look = int(np.abs(np.median(tiles, axis=0) - artwork[:, -1]).mean(-1).argmin())
    backdrop = tiles[np.abs(tiles - artwork[look, -1]).mean(-1).argmin()]
    correlation, matched = _compare(tiles - backdrop, artwork[look, :-1] - artwork[look, -1])
    best = enumerate(correlation.argmax(1))
    names = {subjects()[subject].name for cell, subject in best if matched[cell, subject]}
    if look >= len(PASTELS):
        names.add(styles()[look - len(PASTELS)].name)
    return names


class Artwork:
    """A sliding-window detector for any model that draws a sprite sheet on a plain backdrop."""

    def __init__(self, sheet: Path) -> None:
        self.sprites = read_sprites(sheet)[:-1]
        self.side = self.sprites.shape[1]

    def locate(self, image: Image.Image) -> dict[tuple[int, int], int]:
        """Map the left and top of each drawing in the picture to its row in the sheet."""
        side, stride = self.side, self.side // STRIDES_PER_SIDE
        backdrop = np.median(np.asarray(image.convert("RGB"), np.float32) / 255, axis=(0, 1))
        colour, alpha = self.sprites[..., :3], self.sprites[..., 3:]
        sprites = ((colour - backdrop) * alpha).reshape(len(self.sprites), -1)
        windows = _windows(image, side, stride) - backdrop
        correlation, matched = _compare(windows.reshape(-1, sprites.shape[1]), sprites)
        found: dict[tuple[int, int], int] = {}
        matches = np.argwhere(matched).tolist()
        for window, drawing in sorted(matches, key=lambda match: -correlation[*match]):
            top, left = (stride * at for at in divmod(window, windows.shape[1]))
            if all(max(abs(left - x), abs(top - y)) >= side - stride for x, y in found):
                found[left, top] = drawing
        return found


def _windows(image: Image.Image, side: int, stride: int) -> np.ndarray:
    """The picture's whole square windows, as [row, column, 1, y, x, RGB] in 0 to 1."""
    pixels = np.asarray(image.convert("RGB"), np.float32) / 255
    return sliding_window_view(pixels, (side, side, 3))[::stride, ::stride]


def _compare(windows: np.ndarray, sprites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each [window, sprite] of flat pixels: their correlation, and whether they match."""
    contrast = np.linalg.norm(sprites, axis=1)
    overlap = windows @ sprites.T / contrast
    correlation = overlap / (np.linalg.norm(windows, axis=1, keepdims=True) + 1e-6)
    return correlation, (correlation >= MIN_CORRELATION) & (overlap >= MIN_CONTRAST * contrast)
