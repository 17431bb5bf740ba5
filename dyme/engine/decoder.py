"""Latents to pictures, through the VAE and the checkpoint's safety checker."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import torch
from PIL import Image
from torch import Tensor

PIXELS_AT_ONCE = 512 * 512


@dataclass(frozen=True)
class Picture:
    """An image, or the reason that there is none. A fault is never a black image."""

    image: Image.Image | None
    fault: Literal["nan", "unsafe"] | None = None


class Decoder:
    def __init__(self, pipeline: Any) -> None:
        self.vae, self.scale = pipeline.vae, pipeline.vae_scale_factor
        self.processor = pipeline.image_processor
        self.checker = getattr(pipeline, "safety_checker", None)
        self.features = pipeline.feature_extractor

    @torch.no_grad()
    def __call__(self, latents: Sequence[Tensor], *, checked: bool = True) -> list[Picture]:
        """Each of `latents` is [1, channel, y, x]. Only verification leaves out the checker."""
        pictures = []
        for (*_, height, width), alike in groupby(latents, key=lambda latent: latent.shape):
            at_once = max(1, PIXELS_AT_ONCE // (height * width * self.scale**2))
            for batch in torch.cat(list(alike)).split(at_once):
                pictures += self._pictures(batch, checked and self.checker is not None)
        return pictures

    def _pictures(self, latents: Tensor, checked: bool) -> list[Picture]:
        pixels = self.vae.decode(self._unscaled(latents).to(self.vae.dtype)).sample
        finite = pixels.isfinite().flatten(1).all(1).tolist()
        images = self.processor.postprocess(pixels.nan_to_num(), output_type="pil")
        unsafe = [False] * len(images)
        if checked:
            seen = self.features(images, return_tensors="pt").pixel_values
            _, unsafe = self.checker(images=pixels, clip_input=seen.to(pixels))
        return [
            Picture(None, "nan")
            if not whole
            else Picture(None, "unsafe")
            if hit
            else Picture(image)
            for image, whole, hit in zip(images, finite, unsafe, strict=True)
        ]

    def _unscaled(self, latents: Tensor) -> Tensor:
        config = self.vae.config
        if config.latents_mean is None or config.latents_std is None:
            return latents / config.scaling_factor
        mean, spread = latents.new_tensor([config.latents_mean, config.latents_std])[
            ..., None, None
        ]
        return latents * spread / config.scaling_factor + mean
