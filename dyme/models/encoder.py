"""Pictures to latents, through the VAE."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dyme.models.decoder import Decoder


@dataclass(frozen=True)
class Posterior:
    """What the VAE makes of a picture: a distribution over latents."""

    distribution: Any
    decoder: Decoder

    def sample(self, generator: torch.Generator) -> Tensor:
        """[1, channel, y, x] in float32, as the denoiser reads them."""
        return self.decoder.scaled(self.distribution.sample(generator).float())


@torch.no_grad()
def encode(decoder: Decoder, pixels: Tensor) -> Posterior:
    """Encode [1, 3, height, width], from −1 to 1, with the VAE that `decoder` holds."""
    vae = decoder.vae
    return Posterior(vae.encode(pixels.to(vae.device, vae.dtype)).latent_dist, decoder)


def as_tensor(image: Image.Image) -> Tensor:
    """[1, band, height, width], from 0 to 1."""
    return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1)[None].float() / 255
