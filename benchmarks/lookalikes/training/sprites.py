"""Draws the sprite sheet from three artists' emoji."""

import io
import subprocess
from pathlib import Path

from PIL import Image
from torch import Tensor

from benchmarks.lookalikes import artwork
from benchmarks.lookalikes.catalogue import drawings
from benchmarks.small_models.sprites import noto_glyph, on_backdrops, save_sheet

MARGIN = 4
"""Twemoji and EmojiOne fill their squares. This gives them the border that Noto has."""


def draw_sheet(font: Path, node_modules: Path) -> None:
    folders = {"twemoji": "twemoji/2/svg", "emojione": "emojione/assets/svg"}

    def glyph(emoji: str, artist: str) -> Image.Image:
        if artist == "noto":
            return noto_glyph(font, emoji)
        file = node_modules / folders[artist] / f"{ord(emoji):x}.svg"
        png = subprocess.check_output(["rsvg-convert", "--width=128", "--height=128", file])
        square = Image.open(io.BytesIO(png)).convert("RGBA")
        return square.crop((-MARGIN, -MARGIN, 128 + MARGIN, 128 + MARGIN))

    save_sheet([glyph(d.subject.emoji, d.artist) for d in drawings()], artwork.SHEET)


def cell_pixels() -> Tensor:
    """Every cell that a picture can hold, as [backdrop, drawing, RGB, y, x] in ±1."""
    return on_backdrops(artwork.SHEET, artwork.BACKDROPS)
