"""The artwork as pixels and as latents, and the autoencoder that leads between the two."""

import random
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL
from PIL import Image
from torch import Tensor

from benchmarks import lookalikes
from benchmarks.lookalikes.training.autoencoder import SCALING, spread_latents
from benchmarks.lookalikes.training.sprites import lay_out
from benchmarks.real_clip import STORED
from benchmarks.real_clip.catalogue import subjects
from dyme_training.demo.autoencoder import autoencoder_loss
from dyme_training.demo.loop import fit
from dyme_training.demo.scenes import EMPTY
from dyme_training.demo.sprites import noto_glyph, save_sheet

CELL, GRID = 64, 2
SHEET = STORED / "artwork.png"
BACKDROPS = ((0.62, 0.80, 0.95), (0.70, 0.88, 0.68), (0.93, 0.80, 0.66))
"""Dark enough for a ghost or a snowman to stand out from."""
LENGTH = 6.0
"""The distance of every drawing's latents from its backdrop's."""


def draw_sheet(font: Path) -> None:
    save_sheet([noto_glyph(font, subject.emoji) for subject in subjects()], SHEET, CELL)


def cell_pixels() -> Tensor:
    """[backdrop, drawing, RGB, y, x], from -1 to 1. The last drawing is an empty one."""
    sheet = torch.tensor(np.asarray(Image.open(SHEET))).view(-1, CELL, CELL, 4) / 255
    colour, alpha = torch.cat([sheet, torch.zeros_like(sheet[:1])]).split(3, -1)
    cells = colour * alpha + torch.tensor(BACKDROPS)[:, None, None, None] * (1 - alpha)
    return cells.permute(0, 1, 4, 2, 3) * 2 - 1


def cell_latents() -> Tensor:
    """[backdrop, drawing, channel, y, x], as the U-Net sees them."""
    return spread_latents(cell_pixels(), LENGTH)


def train(folder: Path, checkpoint: Path, steps: int = 2400) -> None:
    """Starts from the look-alike model's autoencoder, which has the same shape."""
    vae = AutoencoderKL.from_pretrained(lookalikes.MODEL / "vae", dtype=torch.float32)
    pixels, latents, rng = cell_pixels(), cell_latents() / SCALING, random.Random(2)

    def loss() -> Tensor:
        backdrops = torch.randint(len(pixels), (2,))
        layouts = torch.randint(pixels.shape[1], (2, GRID, GRID))
        # Empty cells move the statistics of the group norms, so one picture has many.
        layouts[0][torch.rand(GRID, GRID) < 0.55] = EMPTY
        picture, latent = (lay_out(cells, backdrops, layouts) for cells in (pixels, latents))
        return autoencoder_loss(vae, picture, latent, with_encoder=rng.random() < 0.15)

    fit(vae, loss, steps, 4e-3, checkpoint)
    vae.register_to_config(_name_or_path="", sample_size=CELL * GRID)
    vae.half().save_pretrained(folder / "vae")
