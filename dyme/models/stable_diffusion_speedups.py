"""Quicker stand-ins for a few of Stable Diffusion's layers. None changes more than rounding.

docs/performance.md says what each one saves.
"""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from diffusers.models.upsampling import Upsample2D
from torch import Tensor, nn
from torch.nn import functional

from dyme.models.layers import Network, with_layers

TAPS = ((0, 0, 1), (0, 1, 1), (1, 1, 0), (1, 0, 0))
"""Which of three taps on a doubled line fall on one input pixel, at each of four offsets."""
FIRST_RESNET = "down_blocks.0.resnets.0"
FIRST_ATTENTION = "down_blocks.0.attentions.0.transformer_blocks.0.attn1"


def faster(network: Network) -> Network:
    """A view of a U-Net or a VAE with the quicker upsamplers."""
    layers = {
        path: Upsampler(module)
        for path, module in network.named_modules()
        if isinstance(module, Upsample2D) and module.use_conv
    }
    return with_layers(network, layers)


def shared_start(
    unet: Any, owners: Sequence[int], changed: Collection[str]
) -> dict[str, nn.Module]:
    """Layers that run once for all the rows of an image, as these come before the text is read."""
    images = list(dict.fromkeys(owners))
    if len(images) == len(owners):
        return {}
    paths, attentions = [FIRST_RESNET], getattr(unet.down_blocks[0], "attentions", ())
    if attentions and not any(path.startswith(FIRST_ATTENTION) for path in changed):
        paths.append(FIRST_ATTENTION)
    places = [owners.index(image) for image in images], [images.index(each) for each in owners]
    firsts, spread = (torch.tensor(each, device=unet.conv_in.weight.device) for each in places)
    return {path: Shared(unet.get_submodule(path), firsts, spread) for path in paths}


class Upsampler(nn.Module):
    """Doubling each pixel and then convolving, as one transposed convolution of 4/9 the work."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module, weight = module, module.conv.weight.detach()
        taps = torch.tensor(TAPS, dtype=torch.float32, device=weight.device)
        kernel = (taps @ weight.float() @ taps.T).transpose(0, 1)  # [in, out, 4, 4]
        layout = torch.contiguous_format if weight.is_contiguous() else torch.channels_last
        self.kernel = kernel.to(weight.dtype).contiguous(memory_format=layout)

    def forward(self, image: Tensor, size: Sequence[int] | None = None) -> Tensor:
        if size is not None and tuple(size) != (2 * image.shape[2], 2 * image.shape[3]):
            return self.module(image, size)
        bias = self.module.conv.bias
        return functional.conv_transpose2d(image, self.kernel, bias, stride=2, padding=1)


class Shared(nn.Module):
    """Runs `layer` on the rows `firsts`, and gives each row the output that `spread` names."""

    def __init__(self, layer: nn.Module, firsts: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.layer, self.firsts, self.spread = layer, firsts, spread

    def forward(self, *inputs: Tensor, **options: Any) -> Tensor:
        if inputs[0].shape[2:] == (1, 1):  # group norm refuses a batch of one value
            return self.layer(*inputs, **options)
        return self.layer(*(each[self.firsts] for each in inputs), **options)[self.spread]
