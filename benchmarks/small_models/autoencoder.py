"""Latent spaces that are fixed beforehand, and the training of a VAE to lead into and out of them.

The latents are principal components of the artwork's patches, so a denoiser and its VAE can be
trained at the same time.
"""

import random
from collections.abc import Sequence
from pathlib import Path

import torch
from diffusers import AutoencoderKL
from torch import Tensor
from torch.nn import functional

from benchmarks.small_models.loop import fit
from benchmarks.small_models.sprites import EMPTY, lay_out

PATCH = 16
"""The pixels along each side of one latent position."""
LATENT_STD = 0.55
"""The latents' standard deviation. A small one lets more of the sampler's steps settle layout."""
CHANNELS, SCALING = 12, 0.8
"""The latent channels and the VAE's `scaling_factor` of every model but the demo."""


def principal_latents(pixels: Tensor, channels: int) -> Tensor:
    """Encode [backdrop, drawing, RGB, y, x] cells as the principal components of their patches."""
    patches = functional.pixel_unshuffle(pixels, PATCH).movedim(2, -1).double()
    centred = patches - patches.flatten(0, -2).mean(0)
    variances, axes = torch.linalg.eigh(centred.flatten(0, -2).T.cov())
    axes = axes[:, -channels:] * axes[0, -channels:].sign()
    latents = centred @ axes / variances[-channels:] ** 0.35  # most of the way to whitened
    return (LATENT_STD * latents / latents.std()).movedim(-1, 2).float()


def autoencoder_loss(
    vae: AutoencoderKL, picture: Tensor, latent: Tensor, with_encoder: bool
) -> Tensor:
    """The decoder's error on roughened latents, plus the encoder's error if `with_encoder`."""
    # Guidance overshoots and sampling is rough: the decoder learns to draw clean all the same.
    gain = torch.empty(len(latent), 1, 1, 1).uniform_(0.9, 1.25)
    rough = gain * latent + 0.08 * torch.randn_like(latent)
    drawn = vae.decode(rough.contiguous(memory_format=torch.channels_last)).sample
    error = functional.smooth_l1_loss(drawn, picture, beta=0.1)
    if with_encoder:
        error = error + 0.1 * functional.mse_loss(vae.encode(picture).latent_dist.sample(), latent)
    return error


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


def fit_autoencoder(
    vae: AutoencoderKL,
    pixels: Tensor,
    latents: Tensor,
    steps: int,
    checkpoint: Path,
    *,
    grid: int,
    empty_shares: Sequence[float],
    encoder_share: float,
) -> None:
    """Train a VAE on random grids of cells, which are given as `pixels` and as `latents`.

    A batch has a picture for each of `empty_shares`, with that share of its cells empty, since
    empty cells move the statistics of the group norms. The encoder learns in `encoder_share` of
    the steps.
    """
    latents, rng, size = latents / SCALING, random.Random(2), len(empty_shares)

    def loss() -> Tensor:
        backdrops = torch.randint(len(pixels), (size,))
        layouts = torch.randint(pixels.shape[1], (size, grid, grid))
        for layout, share in zip(layouts, empty_shares, strict=True):
            if share:
                layout[torch.rand(grid, grid) < share] = EMPTY
        picture, latent = (lay_out(cells, backdrops, layouts) for cells in (pixels, latents))
        return autoencoder_loss(vae, picture, latent, with_encoder=rng.random() < encoder_share)

    fit(vae, loss, steps, 4e-3, checkpoint)
