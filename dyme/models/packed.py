"""Linear layers whose weights stay in fp8 or GGUF blocks, and are widened for each call.

diffusers' layerwise casting converts a layer's parameter in place, before and after its forward, so
two threads that share the layer break each other's pass. These layers change nothing when they run.
"""

import re
from dataclasses import dataclass, replace

import torch
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quant_shape_from_byte_shape
from torch import Tensor, nn

FP8 = torch.float8_e4m3fn
IN_BLOCK = re.compile(r"blocks?\.|layers\.")
"""Matches the paths of layers in a network's repeated blocks, which hold nearly all its weights."""


@dataclass(frozen=True, eq=False)
class Packed:
    """A weight as it is stored: floats of any width, fp8 with scales, or GGUF blocks."""

    data: Tensor  # [out, in], or [out, byte] for GGUF
    scales: Tensor | None = None  # [out, 1]
    ggml_type: GGMLQuantizationType | None = None

    @classmethod
    def in_fp8(cls, weight: Tensor) -> "Packed":
        """Round a matrix to fp8. Each row's scale is a power of two, so scaling rounds nothing."""
        peaks = weight.abs().amax(1, keepdim=True).float() / torch.finfo(FP8).max
        scales = torch.ldexp(torch.ones_like(peaks), torch.frexp(peaks).exponent).bfloat16()
        return cls((weight / scales).to(FP8), scales)

    @property
    def shape(self) -> tuple[int, ...]:
        if self.ggml_type is None:
            return self.data.shape
        return quant_shape_from_byte_shape(self.data.shape, self.ggml_type)

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + (0 if self.scales is None else self.scales.nbytes)

    def __getitem__(self, rows: Tensor) -> "Packed":
        scales = None if self.scales is None else self.scales[rows]
        return replace(self, data=self.data[rows], scales=scales)

    def to(self, device: torch.device) -> "Packed":
        scales = None if self.scales is None else self.scales.to(device)
        return Packed(self.data.to(device), scales, self.ggml_type)

    def widened(self, dtype: torch.dtype) -> Tensor:
        """The weight's values in `dtype`. diffusers decodes GGUF's blocks."""
        if self.ggml_type is None:
            weight = self.data.to(dtype, copy=self.scales is not None)
            return weight if self.scales is None else weight.mul_(self.scales)
        # A process that only judges imports this module, and need not wait for diffusers.
        from diffusers.quantizers.gguf.utils import dequantize_functions

        values, size = GGML_QUANT_SIZES[self.ggml_type]
        blocks = dequantize_functions[self.ggml_type](self.data.reshape(-1, size), values, size)
        return blocks.reshape(*self.data.shape[:-1], -1).to(dtype)


def widened(weight: Tensor | Packed, dtype: torch.dtype) -> Tensor:
    return weight.widened(dtype) if isinstance(weight, Packed) else weight.to(dtype)


class PackedLinear(nn.Linear):
    """A linear layer whose `weight` is made anew from `packed` each time that it is read.

    `Module.to` sets the device and dtype that the layer computes in, and leaves `packed` alone.
    """

    like: Tensor

    def __init__(self, layer: nn.Linear, packed: Packed, dtype: torch.dtype) -> None:
        nn.Module.__init__(self)
        self.out_features, self.in_features = packed.shape
        self.packed, self.bias = packed, layer.bias
        self.register_buffer("like", torch.zeros((), dtype=dtype), persistent=False)

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        return self.packed.to(self.like.device).widened(self.like.dtype)


def packed_layers(network: nn.Module) -> list[PackedLinear]:
    return [layer for layer in network.modules() if isinstance(layer, PackedLinear)]


def block_layers(network: nn.Module) -> list[str]:
    """The paths of the linear layers in a network's blocks that are not packed yet."""
    layers = network.named_modules()
    return [path for path, layer in layers if type(layer) is nn.Linear and IN_BLOCK.search(path)]


def pack(network: nn.Module, path: str, packed: Packed) -> None:
    """Give the linear layer at `path` a packed weight. Raises ValueError if that does not fit."""
    layer = network.get_submodule(path)
    assert isinstance(layer, nn.Linear)
    if (shape := tuple(layer.weight.shape)) != packed.shape:
        raise ValueError(f"its {path} has the shape {tuple(packed.shape)}, and should be {shape}.")
    network.set_submodule(path, PackedLinear(layer, packed, layer.weight.dtype))
