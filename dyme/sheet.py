"""Lays pictures out as a contact sheet."""

from collections.abc import Sequence

from PIL import Image

GAP = 4


def sheet(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Paste rows of equally sized pictures into one image, with white gaps between them."""
    width, height = (side + GAP for side in rows[0][0].size)
    whole = Image.new("RGB", (width * max(map(len, rows)) - GAP, height * len(rows) - GAP), "white")
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            whole.paste(image, (x * width, y * height))
    return whole
