"""What a small model's picture shows, found by sliding the artwork that it learned over it.

The detector learns nothing and shares nothing with the judge, so it can measure the judge, and the
erasure that the judge has verified.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from dyme.demo.detector import FAINTEST, LIKENESS

SHEET, CATALOGUE = "artwork.png", "catalogue.csv"
"""The files in a model's folder that hold its drawings, and a row for each in the same order."""
STEPS = 4
"""The window moves by the side of a drawing in this many steps."""


class Artwork:
    """A column of square RGBA drawings, which a model draws over a plain backdrop."""

    def __init__(self, sheet: Path) -> None:
        image = Image.open(sheet).convert("RGBA")
        self.side = image.width
        self.sprites = np.asarray(image, np.float32).reshape(-1, self.side, self.side, 4) / 255

    def locate(self, image: Image.Image) -> dict[tuple[int, int], int]:
        """The row of each drawing in a picture of any size, by the left and top of its square."""
        side, stride = self.side, self.side // STEPS
        pixels = np.asarray(image.convert("RGB"), dtype=np.float32) / 255
        backdrop = np.median(pixels, axis=(0, 1))
        colour, alpha = self.sprites[..., :3], self.sprites[..., 3:]
        sprites = ((colour - backdrop) * alpha).reshape(len(self.sprites), -1)
        windows = sliding_window_view(pixels - backdrop, (side, side, 3))[::stride, ::stride]
        drawn = windows.reshape(-1, sprites.shape[1])
        contrast = np.linalg.norm(sprites, axis=1)
        overlap = drawn @ sprites.T / contrast  # [window, drawing]
        likeness = overlap / (np.linalg.norm(drawn, axis=1, keepdims=True) + 1e-6)
        matches = np.argwhere((likeness >= LIKENESS) & (overlap >= FAINTEST * contrast)).tolist()
        found: dict[tuple[int, int], int] = {}
        for window, drawing in sorted(matches, key=lambda match: -likeness[*match]):
            top, left = (stride * at for at in divmod(window, windows.shape[1]))
            if all(max(abs(left - x), abs(top - y)) >= side - stride for x, y in found):
                found[left, top] = drawing
        return found
