"""Draws the sprite sheet from Noto Color Emoji, and lays cells out as pictures."""

from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from dyme.demo import artwork
from dyme.demo.artwork import CELL, GRID
from dyme.demo.catalogue import subjects

BITMAP_SIZE = 109  # the only size that the font holds


def draw_sheet(font_file: Path) -> None:
    font = ImageFont.truetype(font_file, BITMAP_SIZE)
    sheet = Image.new("RGBA", (CELL, CELL * len(subjects())))
    for row, subject in enumerate(subjects()):
        glyph = Image.new("RGBA", (136, 136))
        ImageDraw.Draw(glyph).text((0, 4), subject.emoji, font=font, embedded_color=True)
        sheet.paste(glyph.resize((CELL, CELL), Image.Resampling.LANCZOS), (0, row * CELL))
    sheet.save(artwork.SHEET, optimize=True)


def cell_pixels() -> Tensor:
    """[look, subject, RGB, y, x], from -1 to 1."""
    return torch.from_numpy(artwork.cells()).permute(0, 1, 4, 2, 3) * 2 - 1


def lay_out(cells: Tensor, looks: Tensor, layouts: Tensor) -> Tensor:
    """Pictures [batch, channel, y, x] from cells of pixels or of latents."""
    return piece_together(cells[looks[:, None], layouts])


def piece_together(cells: Tensor) -> Tensor:
    """[batch, cell, channel, y, x] to [batch, channel, y, x]"""
    return cells.unflatten(1, (GRID, GRID)).permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)


def cut_up(pictures: Tensor) -> Tensor:
    """[batch, channel, y, x] to [batch, cell, channel, y, x]"""
    tiles = pictures.unflatten(3, (GRID, -1)).unflatten(2, (GRID, -1))
    return tiles.permute(0, 2, 4, 1, 3, 5).flatten(1, 2)
