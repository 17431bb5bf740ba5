"""Draws the sprite sheet from Noto Color Emoji, and lays cells out as pictures."""

from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from dyme.demo import artwork
from dyme.demo.artwork import CELL, GRID
from dyme.demo.catalogue import subjects

FONT = Path("/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf")
BITMAP_SIZE = 109  # the only size that the font holds


def draw_sheet(font: Path) -> None:
    save_sheet([noto_glyph(font, subject.emoji) for subject in subjects()], artwork.SHEET)


def noto_glyph(font: Path, emoji: str) -> Image.Image:
    glyph, face = Image.new("RGBA", (136, 136)), ImageFont.truetype(font, BITMAP_SIZE)
    ImageDraw.Draw(glyph).text((0, 4), emoji, font=face, embedded_color=True)
    return glyph


def save_sheet(glyphs: list[Image.Image], file: Path, cell: int = CELL) -> None:
    sheet = Image.new("RGBA", (cell, cell * len(glyphs)))
    for row, glyph in enumerate(glyphs):
        sheet.paste(glyph.resize((cell, cell), Image.Resampling.LANCZOS), (0, row * cell))
    sheet.save(file, optimize=True)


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
