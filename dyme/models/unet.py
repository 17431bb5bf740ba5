"""The forward pass, over the layers of diffusers' U-Net.

A request's rows have the same latents and time, so they run as one until they first differ, which
is usually the first cross-attention. diffusers' own forward pass cannot grow its batch on the way.
"""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from dyme.models.attention import Spread, Transformer
from dyme.models.conditioning import Conditioning
from dyme.models.convolution import Upsampler, activated, resnet

RECOMPUTED_FROM = 64 * 64
"""Latent positions in a pass. From here, training computes activations again and keeps few."""


class Level:
    """A down, middle or up block: residual layers, each with a transformer after it or none."""

    def __init__(self, path: str, block: Any) -> None:
        modules = enumerate(getattr(block, "attentions", ()))
        transformers = [Transformer(f"{path}.attentions.{at}", module) for at, module in modules]
        self.layers = list(zip_longest(block.resnets, transformers))
        self.downsamplers = list(getattr(block, "downsamplers", None) or ())
        self.upsamplers = [Upsampler(each) for each in getattr(block, "upsamplers", None) or ()]


class RowUNet:
    """`scale` is the pixels to a latent position, along each side."""

    def __init__(self, unet: Any, scale: int) -> None:
        self.module, self.scale, self.dtype = unet, scale, unet.dtype
        self.reads_pooled = unet.config.addition_embed_type == "text_time"  # SDXL
        self.down = [Level(f"down_blocks.{at}", block) for at, block in enumerate(unet.down_blocks)]
        self.middle = Level("mid_block", unet.mid_block).layers if unet.mid_block else []
        self.up = [Level(f"up_blocks.{at}", block) for at, block in enumerate(unet.up_blocks)]

    def __call__(
        self, latents: Tensor, times: Tensor, rows: Conditioning, owners: Tensor | None = None
    ) -> Tensor:
        def spread(shared: Tensor) -> Tensor:
            return shared if shared.shape[0] == len(rows) else shared[owners]

        def layer(block: Any, transformer: Transformer | None, image: Tensor) -> Tensor:
            image = resnet(block, image, time if len(time) == len(image) else spread(time))
            return transformer(image, rows, spread) if transformer else image

        through: Callable[..., Tensor] = layer
        if torch.is_grad_enabled() and len(rows) * latents[0, 0].numel() >= RECOMPUTED_FROM:
            through = partial(checkpoint, layer, use_reentrant=False)
        time = self._embedded(times, latents, rows, spread)
        latents = latents.to(self.dtype).contiguous(memory_format=torch.channels_last)
        image = self.module.conv_in(spread(latents) if self.reads_pooled else latents)
        skips = [image]
        for level in self.down:
            for block, transformer in level.layers:
                skips.append(image := through(block, transformer, image))
            for downsample in level.downsamplers:
                skips.append(image := downsample(image))
        for block, transformer in self.middle:
            image = through(block, transformer, image)
        for level in self.up:
            for block, transformer in level.layers:
                joined = torch.cat([spread(image), spread(skips.pop())], dim=1)
                image = through(block, transformer, joined)
            for upsample in level.upsamplers:
                image = upsample(image, skips[-1].shape[2:])
        output = self.module.conv_out(activated(self.module.conv_norm_out, image))
        return output.float().contiguous()

    def _embedded(
        self, times: Tensor, latents: Tensor, rows: Conditioning, spread: Spread
    ) -> Tensor:
        unet = self.module
        time = unet.time_embedding(unet.time_proj(times).to(self.dtype))
        if self.reads_pooled:
            height, width = (side * self.scale for side in latents.shape[2:])
            sides = (height, width, 0, 0, height, width)  # the original, the crop and the target
            # Filled on the device: a CUDA graph cannot copy from the host.
            frame = unet.add_time_proj(torch.cat([latents.new_full((1,), n) for n in sides]))
            frames = frame.flatten().expand(len(rows), -1).to(self.dtype)
            time = spread(time) + unet.add_embedding(torch.cat([rows.pooled, frames], dim=-1))
        return functional.silu(time)
