"""Everything that tells one row of a U-Net batch from another, apart from its latents and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from dyme.engine.lora import Lora, stacked


class Row(NamedTuple):
    """The same at every step, so a request works it out once."""

    text: Mapping[str, Tensor]
    """The output of each layer that reads the text, adapters included: [token, width]."""
    lora: Lora
    """The adapters' changes to the layers that read the image."""
    pooled: Tensor


@dataclass(frozen=True)
class Conditioning:
    """Rows, stacked. It travels with the forward pass, so the model has no state to switch."""

    text: Mapping[str, Tensor]  # [row, token, width]
    lora: Lora
    pooled: Tensor  # [row, width]
    seen: dict[str, Tensor] | None = None
    """Training gives a dict, to be told what each cross-attention block read of the image."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Conditioning":
        return cls(
            {layer: torch.stack([row.text[layer] for row in rows]) for layer in rows[0].text},
            stacked([row.lora for row in rows]),
            torch.stack([row.pooled for row in rows]),
        )
