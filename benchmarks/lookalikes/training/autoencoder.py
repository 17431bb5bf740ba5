"""The autoencoder: the demo's, retrained for this artwork and a latent space of its own."""

from pathlib import Path

import torch
from diffusers import AutoencoderKL
from torch import Tensor

from benchmarks.lookalikes.training.sprites import cell_pixels
from benchmarks.small_models.autoencoder import CHANNELS, SCALING, fit_autoencoder, spread_latents
from dyme import demo

LENGTH = 4.4
"""The distance of every drawing's latents from its backdrop's."""


def cell_latents() -> Tensor:
    """The latents of every cell, as [backdrop, drawing, channel, y, x], scaled for the U-Net."""
    return spread_latents(cell_pixels(), LENGTH)


def train(folder: Path, checkpoint: Path, steps: int = 1500) -> None:
    start = AutoencoderKL.from_pretrained(demo.MODEL / "vae", dtype=torch.float32)
    vae = AutoencoderKL.from_config(start.config, latent_channels=CHANNELS, scaling_factor=SCALING)
    shapes = {name: weight.shape for name, weight in vae.state_dict().items()}
    fitting = {name: w for name, w in start.state_dict().items() if w.shape == shapes[name]}
    vae.load_state_dict(fitting, strict=False)
    fit_autoencoder(
        vae,
        cell_pixels(),
        cell_latents(),
        steps,
        checkpoint,
        grid=3,
        empty_shares=(0.85, 0.4, 0),
        encoder_share=0.25,
    )
    vae.register_to_config(_name_or_path="")
    vae.half().save_pretrained(folder / "vae")
