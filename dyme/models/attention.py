"""The U-Net's transformers, with the adapters of each batch row."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn import functional

from dyme.models.conditioning import Conditioning
from dyme.models.convolution import normalised

PROJECTIONS = {"q": "to_q", "k": "to_k", "v": "to_v", "o": "to_out.0"}
Spread = Callable[[Tensor], Tensor]
"""Gives each row its own copy of what a request's rows have shared so far."""


class Attention:
    """`path` names diffusers' attention `module` in the U-Net."""

    def __init__(self, path: str, module: Any, norm: Any) -> None:
        self.path, self.norm, self.heads = path, norm, module.heads
        self.reads_text: bool = module.is_cross_attention
        self.layers = [(f"{path}.{p}", module.get_submodule(p)) for p in PROJECTIONS.values()]

    def __call__(self, tokens: Tensor, rows: Conditioning, spread: Spread) -> Tensor:
        if any(rows.changes(path) for path, _ in self.layers):
            tokens = spread(tokens)
        image = self.norm(tokens)
        if rows.seen is not None and self.reads_text:
            rows.seen[self.path] = image.detach()
        query, key, value = (rows.project(path, layer, image) for path, layer in self.layers[:3])
        return rows.project(*self.layers[3], attend(query, key, value, self.heads)) + tokens


class Transformer:
    """diffusers' Transformer2DModel. A channels-last image is already its tokens: no copy."""

    def __init__(self, path: str, module: Any) -> None:
        self.module = module
        self.blocks = [
            (
                Attention(f"{path}.transformer_blocks.{at}.attn1", block.attn1, block.norm1),
                Attention(f"{path}.transformer_blocks.{at}.attn2", block.attn2, block.norm2),
                block,
            )
            for at, block in enumerate(module.transformer_blocks)
        ]

    def __call__(self, image: Tensor, rows: Conditioning, spread: Spread) -> Tensor:
        tokens = _pointwise(self.module.proj_in, normalised(self.module.norm, image).flatten(2).mT)
        for first, second, block in self.blocks:
            tokens = second(first(tokens, rows, spread), rows, spread)
            tokens = _feed_forward(block.ff, block.norm3(tokens)) + tokens
        change = _pointwise(self.module.proj_out, tokens).unflatten(1, image.shape[2:])
        return change.permute(0, 3, 1, 2) + spread(image)


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """All three are [..., position, width], and so is the result."""
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(-3, -2) for x in (query, key, value))
    return functional.scaled_dot_product_attention(q, k, v).transpose(-3, -2).flatten(-2)


def _pointwise(layer: Any, tokens: Tensor) -> Tensor:
    """A linear layer, or SD 1.x's 1×1 convolution."""
    return functional.linear(tokens.contiguous(), layer.weight.flatten(1), layer.bias)


def _feed_forward(module: Any, tokens: Tensor) -> Tensor:
    """GEGLU as two products. On half of one, a CPU's GELU is strided and several times slower."""
    gated, _, last = module.net
    (to_value, to_gate), (bias, gate_bias) = gated.proj.weight.chunk(2), gated.proj.bias.chunk(2)
    gate = functional.gelu(functional.linear(tokens, to_gate, gate_bias))
    return last(gate.mul_(functional.linear(tokens, to_value, bias)))
