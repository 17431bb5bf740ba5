"""Style LoRAs: changes to any linear layer or convolution, which some rows of a batch carry."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dyme.models.layers import with_layers
from dyme_adapters.adapter import Factors


class LayerChange(NamedTuple):
    """One style LoRA's factors for one layer. Calling it gives the change to the layer's output."""

    layer: nn.Linear | nn.Conv2d
    down: Tensor  # [rank, in], or [rank, in, y, x]
    up: Tensor  # [out, rank], or [out, rank, 1, 1]

    @classmethod
    def of(cls, layer: Any, path: str, factors: Factors) -> "LayerChange":
        """Put a file's factors on the layer's device. Raises ValueError if they do not fit it."""
        weight = layer.weight
        down, up = (torch.tensor(m, dtype=weight.dtype, device=weight.device) for m in factors)
        # A 1×1 convolution and a linear layer are the same, and tools save one as the other.
        if down[0].numel() != weight[0].numel() or up.numel() != len(weight) * len(down):
            raise ValueError(f"it has the wrong shape at {path}, so is for another model")
        if not (down.isfinite().all() and up.isfinite().all()):
            raise ValueError(f"its weights at {path} are not numbers")
        down = down.reshape(len(down), *weight.shape[1:])
        return cls(layer, down, up.reshape(len(weight), len(down), *[1] * (weight.dim() - 2)))

    def __call__(self, inputs: Tensor) -> Tensor:
        if isinstance(layer := self.layer, nn.Linear):
            return functional.linear(functional.linear(inputs, self.down), self.up)
        narrow = functional.conv2d(inputs, self.down, None, layer.stride, layer.padding)
        return functional.conv2d(narrow, self.up)


@dataclass(frozen=True, eq=False)
class Style:
    """A loaded style LoRA: its changes to the denoiser and the text encoders, by layer path."""

    sha256: str
    denoiser: Mapping[str, LayerChange]
    encoders: Mapping[str, Mapping[str, LayerChange]]
    """The changes to text encoders, by the encoder's name in the pipeline, then by layer path."""

    @property
    def nbytes(self) -> int:
        parts = (self.denoiser, *self.encoders.values())
        return sum(each.down.nbytes + each.up.nbytes for part in parts for each in part.values())


Styles = tuple[tuple[Style, float], ...]
"""A request's LoRAs, each with its scale."""


class Use(NamedTuple):
    """One style LoRA's change to one layer, with its scale and the batch rows that use it."""

    change: LayerChange
    scale: float
    rows: Tensor | None = None
    """The indices of the batch rows that use the LoRA, or None if they all do."""


class Styled(nn.Module):
    """A layer plus its style LoRAs. Rows that use the same LoRA share one matrix product."""

    def __init__(self, layer: nn.Module, uses: Sequence[Use]) -> None:
        super().__init__()
        self.layer, self.uses = layer, uses

    @property
    def weight(self) -> Tensor:
        """The wrapped layer's weight, which T5 reads to find its dtype."""
        return self.uses[0].change.layer.weight

    def forward(self, inputs: Tensor) -> Tensor:
        output = self.layer(inputs)
        for change, scale, rows in self.uses:
            if rows is None:
                output = output.add(change(inputs), alpha=scale)
            else:
                output = output.index_add(0, rows, change(inputs[rows]), alpha=scale)
        return output


def restyled(encoder: nn.Module, name: str, styles: Styles) -> nn.Module:
    """Make a view of the text encoder called `name`, with the style LoRAs applied."""
    uses = defaultdict(list)
    for style, scale in styles:
        for path, change in style.encoders.get(name, {}).items():
            uses[path].append(Use(change, scale))
    return with_layers(encoder, {p: Styled(own[0].change.layer, own) for p, own in uses.items()})


def uses_by_path(rows: Sequence[Styles], device: torch.device) -> dict[str, list[Use]]:
    """Group the style LoRAs of a batch's rows by the path of the layer that they change."""
    carriers, uses = defaultdict(list), defaultdict(list)
    for row, styles in enumerate(rows):
        for scaled in styles:
            carriers[scaled].append(row)
    for (style, scale), places in carriers.items():
        index = None if places == list(range(len(rows))) else torch.tensor(places, device=device)
        for path, change in style.denoiser.items():
            uses[path].append(Use(change, scale, index))
    return uses
