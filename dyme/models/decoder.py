"""Runs the VAE and the checkpoint's safety checker, to turn latents into pictures and back."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import torch
from PIL import Image
from torch import Tensor

from dyme.errors import BrokenOutput, UnsafeOutput
from dyme.models.memory import BatchLimit, out_of_memory
from dyme.models.safety import flagged

GPU_PIXELS, CPU_PIXELS = 512 * 512, 192 * 192
"""The most pixels decoded in one batch, on a GPU and on a CPU, where they must fit the cache."""
TILE_SIDES = (64, 32, 16, 8)
"""The tile sides, in latent positions, to try in turn when decoding runs out of memory."""
TILED_WARNING = (
    "The image was decoded in tiles for want of memory, so its colours may vary slightly."
)


@dataclass(frozen=True)
class Picture:
    """A decoded image, or the fault that withheld it: NaN pixels, or the safety checker."""

    image: Image.Image | None
    fault: Literal["nan", "unsafe"] | None = None
    warnings: tuple[str, ...] = ()

    def require(self) -> Image.Image:
        """Return the image, or raise OutputBlocked if a fault withheld it."""
        if self.fault == "unsafe":
            raise UnsafeOutput("The model's safety checker refused the image. Reword the prompt.")
        if self.image is None:
            raise BrokenOutput("The model's output was NaN. Try another seed, or a wider dtype.")
        return self.image


class Decoder:
    """A model's VAE. With `unscales`, its config's `latents_mean` and `latents_std` apply."""

    def __init__(self, pipeline: Any, vae: Any, *, unscales: bool) -> None:
        self.vae, self._unscales = vae, unscales
        self.scale: int = pipeline.vae_scale_factor
        """The VAE's downsampling factor: pixels for each latent position along a side."""
        self._device, self._dtype = vae.device, vae.dtype
        self._limit = BatchLimit(GPU_PIXELS if self._device.type == "cuda" else CPU_PIXELS)
        self._processor = pipeline.image_processor
        self._checker: Any = getattr(pipeline, "safety_checker", None)
        self._features = pipeline.feature_extractor

    @torch.no_grad()
    def __call__(self, latents: Sequence[Tensor], *, checked: bool = True) -> list[Picture]:
        """Decode each [1, channel, y, x] latent. `checked=False` skips the safety checker."""
        pictures = []
        for (*_, height, width), alike in groupby(latents, key=lambda latent: latent.shape):
            at_once = self._limit.items(height * width * self.scale**2)
            for batch in self._unscaled(torch.cat(list(alike)).float()).split(at_once):
                pictures += self._within_memory(batch.to(self._dtype), checked)
        return pictures

    def _within_memory(self, latents: Tensor, checked: bool, tile: int = 0) -> list[Picture]:
        """Decode a batch. When memory runs out, halve it, and then use ever smaller tiles."""
        smaller = next((each for each in TILE_SIDES if each < (tile or max(latents.shape[2:]))), 0)
        try:
            pictures = self._pictures(latents, checked, tile)
        except (MemoryError, RuntimeError) as error:
            if not out_of_memory(error) or (len(latents) == 1 and not smaller):
                raise
            self._limit.failed()
        else:
            self._limit.succeeded()
            return pictures
        # Out here, since the error's traceback holds the failed pass's tensors.
        if len(latents) == 1:
            return self._within_memory(latents, checked, smaller)
        return [each for half in latents.chunk(2) for each in self._within_memory(half, checked)]

    def _pictures(self, latents: Tensor, checked: bool, tile: int) -> list[Picture]:
        vae = self.vae
        if tile:
            vae = copy.copy(vae)
            vae.tile_latent_min_size, vae.tile_sample_min_size = tile, tile * self.scale
        pixels = (vae.tiled_decode if tile else vae.decode)(latents).sample.float()
        finite = pixels.isfinite().flatten(1).all(1).tolist()
        images = self._processor.postprocess(pixels.nan_to_num(), output_type="pil")
        unsafe = [False] * len(images)
        if checked and self._checker is not None:
            seen = self._features(images, return_tensors="pt").pixel_values
            unsafe = flagged(self._checker, seen.to(self._device, self._checker.dtype), pixels)
        return [
            Picture(image, warnings=(TILED_WARNING,) if tile else ())
            if sound and not refused
            else Picture(None, "unsafe" if sound else "nan")
            for image, sound, refused in zip(images, finite, unsafe, strict=True)
        ]

    @torch.no_grad()
    def posterior(self, pixels: Tensor) -> Any:
        """Encode [1, 3, height, width] pixels in ±1 to the VAE's distribution over latents."""
        return self.vae.encode(pixels.to(self._device, self._dtype)).latent_dist

    def scaled(self, latents: Tensor) -> Tensor:
        """Normalise the VAE's raw latents to the float32 values that the denoiser reads."""
        latents = latents.float()
        mean, spread = self._statistics(latents)
        return (latents - mean) * self.vae.config.scaling_factor / spread

    def _unscaled(self, latents: Tensor) -> Tensor:
        mean, spread = self._statistics(latents)
        return latents * spread / self.vae.config.scaling_factor + mean

    def _statistics(self, like: Tensor) -> tuple[Tensor | float, Tensor | float]:
        config = self.vae.config
        if not self._unscales or config.latents_mean is None or config.latents_std is None:
            return config.shift_factor or 0, 1
        mean, spread = like.new_tensor([config.latents_mean, config.latents_std])[..., None, None]
        return mean, spread
