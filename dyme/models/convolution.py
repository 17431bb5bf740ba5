"""The convolutional parts that the U-Net and the VAE's decoder have in common."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

TAPS = ((0, 0, 1), (0, 1, 1), (1, 1, 0), (1, 0, 0))
"""Which of three taps on a doubled line fall on one input pixel, at each of four offsets."""
BANDED_FROM, BAND = 128 * 128, 1024


def normalised(norm: Any, image: Tensor) -> Tensor:
    """Group norm. torch's channels-last CPU kernel sums a whole image in one float32 run.

    On flat colour at 512×512 that is out by 2%, so a large image is summed a band at a time.
    """
    if not image.is_cpu or image.shape[2] * image.shape[3] < BANDED_FROM:
        # The module itself refuses one value a group, which a shared row of 1×1 latents can have.
        return torch.group_norm(image, norm.num_groups, norm.weight, norm.bias, norm.eps)
    bands = (band.float() for band in image.flatten(2).mT.split(BAND, dim=1))
    sums = torch.stack([torch.stack([band.sum(1), band.square().sum(1)]) for band in bands])
    grouped = sums.double().sum(0).unflatten(-1, (norm.num_groups, -1))  # [2, image, group, ...]
    moments = grouped.mean(-1, keepdim=True).expand_as(grouped).flatten(-2)
    mean, square = moments / image[0, 0].numel()
    scale = norm.weight * ((square - mean**2).clamp(min=0) + norm.eps).rsqrt()
    shift, scale = (x.float()[..., None, None] for x in (norm.bias - mean * scale, scale))
    return (image * scale).add_(shift).to(image.dtype)


def activated(norm: Any, image: Tensor) -> Tensor:
    return functional.silu(normalised(norm, image), inplace=True)


def resnet(block: Any, image: Tensor, time: Tensor | None = None) -> Tensor:
    """diffusers' ResnetBlock2D, in place where it can be. `time` is already activated."""
    hidden = block.conv1(activated(block.norm1, image))
    if time is None:
        hidden = activated(block.norm2, hidden)
    elif block.time_embedding_norm == "scale_shift":
        scale, shift = block.time_emb_proj(time)[..., None, None].chunk(2, dim=1)
        hidden = functional.silu(normalised(block.norm2, hidden) * (1 + scale) + shift)
    else:
        hidden = activated(block.norm2, hidden.add_(block.time_emb_proj(time)[..., None, None]))
    shortcut = image if block.conv_shortcut is None else block.conv_shortcut(image)
    output = block.conv2(hidden).add_(shortcut)
    return output if block.output_scale_factor == 1 else output / block.output_scale_factor


class Upsampler:
    """Doubling each pixel and then convolving, as one transposed convolution of 4/9 the work."""

    def __init__(self, module: Any) -> None:
        self.module, weight = module, module.conv.weight.detach()
        taps = torch.tensor(TAPS, dtype=torch.float32, device=weight.device)
        kernel = (taps @ weight.float() @ taps.T).transpose(0, 1)  # [in, out, 4, 4]
        self.kernel = kernel.to(weight.dtype).contiguous(memory_format=torch.channels_last)

    def __call__(self, image: Tensor, size: Sequence[int] | None = None) -> Tensor:
        if size is not None and tuple(size) != (2 * image.shape[2], 2 * image.shape[3]):
            return self.module(image, size)
        bias = self.module.conv.bias
        return functional.conv_transpose2d(image, self.kernel, bias, stride=2, padding=1)
