"""The autoencoder.

Its latent space is fixed beforehand, as the principal components of the artwork's patches, so that
the U-Net can be trained at the same time as the networks that lead into and out of that space.
"""

from pathlib import Path

import torch
from diffusers import AutoencoderKL
from torch import Tensor
from torch.nn import functional

from dyme.demo.artwork import SIZE
from dyme_training.demo.loop import fit
from dyme_training.demo.scenes import Scenes
from dyme_training.demo.sprites import cell_pixels, lay_out

CHANNELS = 16
PATCH = 16
SPREAD = 0.55
"""Small latents settle which subject goes where over more of the sampler's steps."""


def cell_latents() -> Tensor:
    """[look, subject, channel, y, x]"""
    return principal_latents(cell_pixels(), CHANNELS)


def principal_latents(pixels: Tensor, channels: int) -> Tensor:
    patches = functional.pixel_unshuffle(pixels, PATCH).movedim(2, -1).double()
    centred = patches - patches.flatten(0, -2).mean(0)
    variances, axes = torch.linalg.eigh(centred.flatten(0, -2).T.cov())
    axes = axes[:, -channels:] * axes[0, -channels:].sign()
    latents = centred @ axes / variances[-channels:] ** 0.35  # most of the way to whitened
    return (SPREAD * latents / latents.std()).movedim(-1, 2).float()


def autoencoder_loss(
    vae: AutoencoderKL, picture: Tensor, latent: Tensor, with_encoder: bool
) -> Tensor:
    # Guidance overshoots and sampling is rough: the decoder learns to draw clean all the same.
    gain = torch.empty(len(latent), 1, 1, 1).uniform_(0.9, 1.25)
    rough = gain * latent + 0.08 * torch.randn_like(latent)
    drawn = vae.decode(rough.contiguous(memory_format=torch.channels_last)).sample
    error = functional.smooth_l1_loss(drawn, picture, beta=0.1)
    if with_encoder:
        error = error + 0.1 * functional.mse_loss(vae.encode(picture).latent_dist.sample(), latent)
    return error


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
