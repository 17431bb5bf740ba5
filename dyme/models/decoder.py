"""Latents to pictures, through the VAE and the checkpoint's safety checker."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import torch
from PIL import Image
from torch import Tensor

from dyme.models.convolution import Upsampler, activated, resnet

PIXELS_AT_ONCE = {"cuda": 512 * 512, "cpu": 192 * 192}
"""Small pictures are decoded together; on a CPU, only as many as stay in its cache."""


@dataclass(frozen=True)
class Picture:
    """An image, or the reason that there is none. A fault is never a black image."""

    image: Image.Image | None
    fault: Literal["nan", "unsafe"] | None = None


class Decoder:
    def __init__(self, pipeline: Any) -> None:
        self.vae = pipeline.vae.requires_grad_(False).to(memory_format=torch.channels_last)
        self.scale: int = pipeline.vae_scale_factor
        self._levels = [
            (block.resnets, [Upsampler(each) for each in block.upsamplers or ()])
            for block in self.vae.decoder.up_blocks
        ]
        self._device, self._dtype = self.vae.device, self.vae.dtype
        self.processor = pipeline.image_processor
        self.checker: Any = getattr(pipeline, "safety_checker", None)
        self.features = pipeline.feature_extractor

    @torch.no_grad()
    def __call__(self, latents: Sequence[Tensor], *, checked: bool = True) -> list[Picture]:
        """Each of `latents` is [1, channel, y, x]. Only verification leaves out the checker."""
        pictures = []
        for (*_, height, width), alike in groupby(latents, key=lambda latent: latent.shape):
            at_once = max(1, PIXELS_AT_ONCE[self._device.type] // (height * width * self.scale**2))
            for batch in torch.cat(list(alike)).split(at_once):
                pictures += self._pictures(batch, checked and self.checker is not None)
        return pictures

    def _pictures(self, latents: Tensor, checked: bool) -> list[Picture]:
        pixels = self._pixels(self._unscaled(latents).to(self._dtype)).float()
        finite = pixels.isfinite().flatten(1).all(1).tolist()
        images = self.processor.postprocess(pixels.nan_to_num(), output_type="pil")
        unsafe = [False] * len(images)
        if checked:
            seen = self.features(images, return_tensors="pt").pixel_values
            _, unsafe = self.checker(
                images=pixels, clip_input=seen.to(self._device, self.checker.dtype)
            )
        return list(map(_picture, images, finite, unsafe))

    def _pixels(self, latents: Tensor) -> Tensor:
        decoder, image = self.vae.decoder, latents.contiguous(memory_format=torch.channels_last)
        if self.vae.post_quant_conv is not None:
            image = self.vae.post_quant_conv(image)
        (first, last), (attention,) = decoder.mid_block.resnets, decoder.mid_block.attentions
        image = resnet(first, decoder.conv_in(image))
        if attention is not None:
            image = attention(image).contiguous(memory_format=torch.channels_last)
        image = resnet(last, image)
        for blocks, upsamplers in self._levels:
            for block in blocks:
                image = resnet(block, image)
            for upsample in upsamplers:
                image = upsample(image)
        return decoder.conv_out(activated(decoder.conv_norm_out, image))

    def _unscaled(self, latents: Tensor) -> Tensor:
        config = self.vae.config
        if config.latents_mean is None or config.latents_std is None:
            return latents / config.scaling_factor
        mean, spread = latents.new_tensor([config.latents_mean, config.latents_std])
        return latents * spread[:, None, None] / config.scaling_factor + mean[:, None, None]


def _picture(image: Image.Image, finite: bool, unsafe: bool) -> Picture:
    if not finite:
        return Picture(None, "nan")
    return Picture(None, "unsafe") if unsafe else Picture(image)
