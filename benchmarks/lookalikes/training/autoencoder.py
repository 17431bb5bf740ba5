"""The autoencoder: the demo's, retrained for this artwork and a latent space of its own."""

import random
from pathlib import Path

import torch
from diffusers import AutoencoderKL
from torch import Tensor
from torch.nn import functional

from benchmarks.lookalikes.training.sprites import cell_pixels, lay_out
from dyme import demo
from dyme_training.demo.autoencoder import autoencoder_loss, principal_latents
from dyme_training.demo.loop import fit
from dyme_training.demo.scenes import EMPTY

CHANNELS = 12
SCALING = 0.8
LENGTH = 4.4
"""The distance of every drawing's latents from its backdrop's."""


def cell_latents() -> Tensor:
    """[backdrop, drawing, channel, y, x], as the U-Net sees them."""
    return spread_latents(cell_pixels(), LENGTH)


def spread_latents(pixels: Tensor, length: float) -> Tensor:
    """Principal components of the cells, with the drawings spread apart and brought to one length.

    Otherwise the grey ones, and small differences, weigh too little in the loss to be learned.
    """
    latents = principal_latents(pixels, CHANNELS)
    backdrops = latents[:, EMPTY:]
    offsets = (latents - backdrops).mean(0).flatten(1)  # [drawing, value]
    left, spread, right = torch.linalg.svd(functional.normalize(offsets), full_matrices=False)
    offsets = length * functional.normalize(left * spread.sqrt() @ right, eps=1e-2)
    return backdrops + offsets.view(latents.shape[1:])


def train(folder: Path, checkpoint: Path, steps: int = 1500) -> None:
    start = AutoencoderKL.from_pretrained(demo.MODEL / "vae", dtype=torch.float32)
    vae = AutoencoderKL.from_config(start.config, latent_channels=CHANNELS, scaling_factor=SCALING)
    shapes = {name: weight.shape for name, weight in vae.state_dict().items()}
    fitting = {name: w for name, w in start.state_dict().items() if w.shape == shapes[name]}
    vae.load_state_dict(fitting, strict=False)
    pixels, latents, rng = cell_pixels(), cell_latents() / SCALING, random.Random(2)

    def loss() -> Tensor:
        backdrops = torch.randint(len(pixels), (3,))
        layouts = torch.randint(pixels.shape[1], (3, 3, 3))
        # Large pictures are mostly empty, which moves the statistics of the group norms.
        layouts[0][torch.rand(3, 3) < 0.85] = EMPTY
        layouts[1][torch.rand(3, 3) < 0.4] = EMPTY
        picture, latent = (lay_out(cells, backdrops, layouts) for cells in (pixels, latents))
        return autoencoder_loss(vae, picture, latent, with_encoder=rng.random() < 0.25)

    fit(vae, loss, steps, 4e-3, checkpoint)
    vae.register_to_config(_name_or_path="")
    vae.half().save_pretrained(folder / "vae")
