"""Adapters as tensors: one adapter, a set of them, and a set for each row of a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class Delta(NamedTuple):
    """A change of `up @ down` in one layer's weight. Leading dimensions are rows or adapters."""

    down: Tensor  # [..., rank, in]
    up: Tensor  # [..., out, rank]

    def __call__(self, inputs: Tensor) -> Tensor:
        return inputs @ self.down.mT.to(inputs.dtype) @ self.up.mT.to(inputs.dtype)


Lora = Mapping[str, Delta]
"""A LoRA: the low-rank change to each of the denoiser's linear layers, by the layer's path."""


@dataclass(frozen=True)
class Sum:
    """The sum of several LoRAs. A layer holds factors or a dense matrix, whichever is smaller."""

    lora: Lora = field(default_factory=dict)
    """The LoRAs' factors, concatenated along the rank, by layer path."""
    merged: Mapping[str, Tensor] = field(default_factory=dict)
    """The dense [out, in] weight change by layer path. Its cost does not grow with the LoRAs."""

    @classmethod
    def of(cls, members: Sequence[Lora]) -> "Sum":
        lora, merged = {}, {}
        for layer in {layer for member in members for layer in member}:
            downs, ups = zip(*(m[layer] for m in members if layer in m), strict=True)
            down, up = torch.cat(downs, dim=-2), torch.cat(ups, dim=-1)
            if down.numel() + up.numel() < len(up) * down.shape[1]:
                lora[layer] = Delta(down, up)
            else:
                merged[layer] = up @ down
        return cls(lora, merged)

    @property
    def nbytes(self) -> int:
        factors = [matrix for delta in self.lora.values() for matrix in delta]
        return sum(matrix.nbytes for matrix in (*factors, *self.merged.values()))

    def applied(self, layer: str, inputs: Tensor, bare: Tensor) -> Tensor:
        """Add these LoRAs' change to `bare`, the unadapted output of `layer` for `inputs`."""
        if layer in self.merged:
            return bare + inputs @ self.merged[layer].T
        return bare + self.lora[layer](inputs) if layer in self.lora else bare


def stacked(rows: Sequence[Lora]) -> Lora:
    """Stack each row's LoRA into [row, ...] factors, padded with zeros to the largest rank."""
    batch = {}
    for layer, some in {layer: delta for row in rows for layer, delta in row.items()}.items():
        nothing = Delta(some.down[:0], some.up[:, :0])
        downs, ups = zip(*(row.get(layer, nothing) for row in rows), strict=True)
        down = pad_sequence(list(downs), batch_first=True)
        batch[layer] = Delta(down, pad_sequence([up.T for up in ups], batch_first=True).mT)
    return batch
