"""Adapters as tensors: one adapter, a set of them, and a set for each row of a batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Delta(NamedTuple):
    """A change of `up @ down` in one layer's weight. Leading dimensions are rows or adapters."""

    down: Tensor  # [..., rank, in]
    up: Tensor  # [..., out, rank]

    def __call__(self, inputs: Tensor) -> Tensor:
        return inputs @ self.down.mT.to(inputs.dtype) @ self.up.mT.to(inputs.dtype)

    def padded(self, rank: int) -> "Delta":
        spare = rank - self.up.shape[-1]
        return Delta(
            functional.pad(self.down, (0, 0, 0, spare)), functional.pad(self.up, (0, spare))
        )


Lora = Mapping[str, Delta]
"""By the path of the U-Net's linear layer."""


def summed(loras: Sequence[Lora]) -> Lora:
    """A sum of low-rank changes is their factors side by side."""
    if len(loras) == 1:
        return loras[0]
    total = {}
    for layer in {layer for lora in loras for layer in lora}:
        downs, ups = zip(*(lora[layer] for lora in loras if layer in lora), strict=True)
        total[layer] = Delta(torch.cat(downs, dim=-2), torch.cat(ups, dim=-1))
    return total


def stacked(rows: Sequence[Lora]) -> Lora:
    """One batched product for rows that each have their own adapters, or none."""
    batch = {}
    for layer in {layer for row in rows for layer in row}:
        widest = max((row[layer] for row in rows if layer in row), key=lambda d: len(d.down))
        nothing = Delta(*map(torch.zeros_like, widest))
        padded = (row[layer].padded(len(widest.down)) if layer in row else nothing for row in rows)
        batch[layer] = Delta(*map(torch.stack, zip(*padded, strict=True)))
    return batch
