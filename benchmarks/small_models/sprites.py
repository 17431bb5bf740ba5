"""Cuts sprite sheets from emoji, and lays their drawings out on a grid as pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from dyme.demo.artwork import CELL, Pixels, over_backdrop, read_sprites

FONT = Path("/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf")
BITMAP_SIZE = 109  # the only size that the font holds
EMPTY = -1
"""The index of the empty drawing, which comes after those of the sheet."""


def noto_glyph(font: Path, emoji: str) -> Image.Image:
    glyph, face = Image.new("RGBA", (136, 136)), ImageFont.truetype(font, BITMAP_SIZE)
    ImageDraw.Draw(glyph).text((0, 4), emoji, font=face, embedded_color=True)
    return glyph


def save_sheet(glyphs: list[Image.Image], file: Path, cell: int = CELL) -> None:
    sheet = Image.new("RGBA", (cell, cell * len(glyphs)))
    for row, glyph in enumerate(glyphs):
        sheet.paste(glyph.resize((cell, cell), Image.Resampling.LANCZOS), (0, row * cell))
    sheet.save(file, optimize=True)


def as_tensor(cells: Pixels) -> Tensor:
    """Turn [backdrop, drawing, y, x, RGB] in 0 to 1 into [backdrop, drawing, RGB, y, x] in ±1."""
    return torch.from_numpy(cells).permute(0, 1, 4, 2, 3) * 2 - 1


def on_backdrops(sheet: Path, backdrops: Sequence[tuple[float, float, float]]) -> Tensor:
    """Each drawing of a sheet over each colour, as [backdrop, drawing, RGB, y, x] in ±1."""
    sprites = read_sprites(sheet)
    return as_tensor(np.stack([over_backdrop(sprites, colour) for colour in backdrops]))


def lay_out(cells: Tensor, backdrops: Tensor, layouts: Tensor) -> Tensor:
    """Build pictures from [backdrop, drawing, ...] cells and [batch, row, column] indices."""
    return join_cells(cells[backdrops[:, None, None], layouts])


def join_cells(cells: Tensor) -> Tensor:
    """Join [batch, row, column, channel, y, x] into [batch, channel, y, x]."""
    return cells.permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)
