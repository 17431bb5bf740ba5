"""Draws the sprite sheet from three artists' emoji, and lays cells out as pictures."""

import io
import subprocess
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from benchmarks.lookalikes import artwork
from benchmarks.lookalikes.catalogue import drawings
from dyme_training.demo.sprites import noto_glyph, save_sheet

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
    """[backdrop, drawing, RGB, y, x], from -1 to 1."""
    cells = np.stack([artwork.cells(colour) for colour in np.float32(artwork.BACKDROPS)])
    return torch.from_numpy(cells).permute(0, 1, 4, 2, 3) * 2 - 1


def lay_out(cells: Tensor, backdrops: Tensor, layouts: Tensor) -> Tensor:
    """Pictures [batch, channel, y, x] from cells, and layouts [batch, row, column]."""
    chosen = cells[backdrops[:, None, None], layouts]
    return chosen.permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)
