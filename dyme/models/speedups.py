"""Quicker stand-ins for a few of diffusers' layers. None changes more than rounding.

docs/performance.md says what each one saves.
"""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path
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
MIN_ONEDNN_WEIGHTS = 256 * 256
"""The size of the smallest linear layer that gains more from oneDNN than its call costs."""


def faster_vae(vae: Network) -> Network:
    """A view of a VAE with the quicker upsamplers. A U-Net's maps are too small to gain by them."""
    vae.decoder.to(memory_format=torch.channels_last)
    layers = {
        path: Upsampler(module)
        for path, module in vae.named_modules()
        if isinstance(module, Upsample2D) and module.use_conv
    }
    return with_layers(vae, layers)


def mkl_is_slow() -> bool:
    """Whether this is an AMD processor with AVX-512, which torch's matrix library leaves unused."""
    wide = sys.platform == "linux" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()


def use_onednn(network: nn.Module) -> None:
    """Make a network's large linear layers `OneDnnLinear`, in place."""
    for layer in network.modules():
        if type(layer) is nn.Linear and layer.weight.numel() >= MIN_ONEDNN_WEIGHTS:
            layer.__class__ = OneDnnLinear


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


class OneDnnLinear(nn.Linear):
    """A linear layer that runs on oneDNN in float32 on a CPU, outside training and compiling."""

    def forward(self, inputs: Tensor) -> Tensor:
        traced = torch.is_grad_enabled() or torch.compiler.is_compiling()
        if traced or not inputs.is_cpu or inputs.dtype != torch.float32:
            return super().forward(inputs)
        return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")


class Upsampler(nn.Module):
    """Doubling each pixel and then convolving, as one transposed convolution of 4/9 the work."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        weight, self.bias = module.conv.weight.detach(), module.conv.bias
        taps = torch.tensor(TAPS, dtype=torch.float32, device=weight.device)
        kernel = (taps @ weight.float() @ taps.T).transpose(0, 1)  # [in, out, 4, 4]
        self.kernel = kernel.to(weight.dtype).contiguous(memory_format=torch.channels_last)

    def forward(self, image: Tensor) -> Tensor:
        return functional.conv_transpose2d(image, self.kernel, self.bias, stride=2, padding=1)


class Shared(nn.Module):
    """Runs `layer` on the rows `firsts`, and gives each row the output that `spread` names."""

    def __init__(self, layer: nn.Module, firsts: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.layer, self.firsts, self.spread = layer, firsts, spread

    def forward(self, *inputs: Tensor, **options: Any) -> Tensor:
        if inputs[0].shape[2:] == (1, 1):  # group norm refuses a batch of one value
            return self.layer(*inputs, **options)
        return self.layer(*(each[self.firsts] for each in inputs), **options)[self.spread]
