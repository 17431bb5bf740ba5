"""Draws the demo's sprite sheet from Noto Color Emoji, and lays cells out as pictures."""

from pathlib import Path

from torch import Tensor

from benchmarks.small_models.sprites import as_tensor, join_cells, noto_glyph, save_sheet
from dyme.demo import artwork
from dyme.demo.artwork import GRID
from dyme.demo.catalogue import subjects


def draw_sheet(font: Path) -> None:
    save_sheet([noto_glyph(font, subject.emoji) for subject in subjects()], artwork.SHEET)


def cell_pixels() -> Tensor:
    """Every cell that a picture can hold, as [look, subject, RGB, y, x] in ±1."""
    return as_tensor(artwork.cells())


def lay_out(cells: Tensor, looks: Tensor, layouts: Tensor) -> Tensor:
    """Build pictures or latents from [look, subject, ...] cells and [batch, cell] picks."""
    return piece_together(cells[looks[:, None], layouts])


def piece_together(cells: Tensor) -> Tensor:
    """Join [batch, cell, channel, y, x] into [batch, channel, y, x]."""
    return join_cells(cells.unflatten(1, (GRID, GRID)))


def cut_up(pictures: Tensor) -> Tensor:
    """Cut [batch, channel, y, x] into [batch, cell, channel, y, x]."""
    tiles = pictures.unflatten(3, (GRID, -1)).unflatten(2, (GRID, -1))
    return tiles.permute(0, 2, 4, 1, 3, 5).flatten(1, 2)
