"""The artwork as pixels and as latents, and the autoencoder that leads between the two."""

from pathlib import Path

import torch
from diffusers import AutoencoderKL
from torch import Tensor

from benchmarks import lookalikes
from benchmarks.real_clip import STORED
from benchmarks.real_clip.catalogue import subjects
from benchmarks.small_models.autoencoder import fit_autoencoder, spread_latents
from benchmarks.small_models.sprites import noto_glyph, on_backdrops, save_sheet

CELL, GRID = 64, 2
SHEET = STORED / "artwork.png"
BACKDROPS = ((0.62, 0.80, 0.95), (0.70, 0.88, 0.68), (0.93, 0.80, 0.66))
"""RGB backdrops, which are dark enough for a ghost or a snowman to stand out."""
LENGTH = 6.0
"""The distance of every drawing's latents from its backdrop's."""


def draw_sheet(font: Path) -> None:
    save_sheet([noto_glyph(font, subject.emoji) for subject in subjects()], SHEET, CELL)


def cell_pixels() -> Tensor:
    """Every cell that a picture can hold, as [backdrop, drawing, RGB, y, x] in ±1."""
    return on_backdrops(SHEET, BACKDROPS)


def cell_latents() -> Tensor:
    """The latents of every cell, as [backdrop, drawing, channel, y, x], scaled for the U-Net."""
    return spread_latents(cell_pixels(), LENGTH)


def train(folder: Path, checkpoint: Path, steps: int = 2400) -> None:
    """Train the VAE, starting from the look-alike model's, which has the same shape."""
    vae = AutoencoderKL.from_pretrained(lookalikes.MODEL / "vae", dtype=torch.float32)
    fit_autoencoder(
        vae,
        cell_pixels(),
        cell_latents(),
        steps,
        checkpoint,
        grid=GRID,
        empty_shares=(0.55, 0),
        encoder_share=0.15,
    )
    vae.register_to_config(_name_or_path="", sample_size=CELL * GRID)
    vae.half().save_pretrained(folder / "vae")
