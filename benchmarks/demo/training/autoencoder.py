"""Trains the demo's VAE, on a latent space that is fixed beforehand."""

from pathlib import Path

import torch
from diffusers import AutoencoderKL
from torch import Tensor

from benchmarks.demo.training.scenes import Scenes
from benchmarks.demo.training.sprites import cell_pixels, lay_out
from benchmarks.small_models.autoencoder import autoencoder_loss, principal_latents
from benchmarks.small_models.loop import fit
from dyme.demo.artwork import SIZE

CHANNELS = 16


def cell_latents() -> Tensor:
    """The latents of every cell, as [look, subject, channel, y, x]."""
    return principal_latents(cell_pixels(), CHANNELS)


def train(folder: Path, steps: int = 5000) -> None:
    vae = AutoencoderKL(
        block_out_channels=(16, 16, 32, 64, 64),
        down_block_types=("DownEncoderBlock2D",) * 5,
        up_block_types=("UpDecoderBlock2D",) * 5,
        latent_channels=CHANNELS,
        norm_num_groups=2,
        mid_block_add_attention=False,
        sample_size=SIZE,
        scaling_factor=1.0,
    )
    pixels, latents, scenes = cell_pixels(), cell_latents(), Scenes(2)

    def loss() -> Tensor:
        looks, layouts, _ = scenes.batch(4)
        layouts[:3] = torch.randint(pixels.shape[1], layouts[:3].shape)  # full pictures teach more
        picture, latent = lay_out(pixels, looks, layouts), lay_out(latents, looks, layouts)
        return autoencoder_loss(vae, picture, latent, with_encoder=scenes.random.random() < 0.1)

    fit(vae, loss, steps, rate=4e-3)
    vae.half().save_pretrained(folder / "vae")
