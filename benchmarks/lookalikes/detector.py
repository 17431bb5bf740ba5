"""What a picture of any size shows, found by sliding the artwork over it.

It learns nothing and shares nothing with the judge, so it can measure the judge, and the erasure
that the judge has verified.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from benchmarks.lookalikes.artwork import cells
from benchmarks.lookalikes.catalogue import Drawing, drawings
from dyme.demo.artwork import CELL
from dyme.demo.detector import FAINTEST, LIKENESS

STRIDE = CELL // 4


def detect(images: Sequence[Image.Image]) -> list[set[Drawing]]:
    """The characters, look-alikes and bystanders in each picture."""
    return [set(locate(image).values()) for image in images]


def locate(image: Image.Image) -> dict[tuple[int, int], Drawing]:
    """Each drawing in the picture, by the left and top of its square of `CELL` pixels."""
    pixels = np.asarray(image.convert("RGB"), dtype=np.float32) / 255
    backdrop = np.median(pixels, axis=(0, 1))
    sprites = (cells(backdrop)[:-1] - backdrop).reshape(len(drawings()), -1)
    windows = sliding_window_view(pixels - backdrop, (CELL, CELL, 3))[::STRIDE, ::STRIDE]
    drawn = windows.reshape(-1, sprites.shape[1])
    contrast = np.linalg.norm(sprites, axis=1)
    overlap = drawn @ sprites.T / contrast  # [window, drawing]
    likeness = overlap / (np.linalg.norm(drawn, axis=1, keepdims=True) + 1e-6)
    matches = np.argwhere((likeness >= LIKENESS) & (overlap >= FAINTEST * contrast)).tolist()
    found: dict[tuple[int, int], Drawing] = {}
    for window, drawing in sorted(matches, key=lambda match: -likeness[*match]):
        top, left = (STRIDE * at for at in divmod(window, windows.shape[1]))
        if all(max(abs(left - x), abs(top - y)) >= CELL - STRIDE for x, y in found):
            found[left, top] = drawings()[drawing]
    return found
