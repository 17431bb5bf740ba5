"""Everything that tells one row of a U-Net batch from another, apart from its latents and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dyme.models.lora import Lora, Sum, stacked


class Row(NamedTuple):
    """The same at every step, so a request works it out once."""

    states: Tensor  # [token, width]
    pooled: Tensor  # [width]
    text: Mapping[str, Tensor]
    """The output of each layer that reads the text, adapters included: [token, width]."""
    image: Sum = Sum()
    """The adapters' changes to the layers that read the image."""

    def under(self, adapters: Sum) -> "Row":
        """This bare row, with those adapters."""
        text = {path: adapters.applied(path, self.states, bare) for path, bare in self.text.items()}
        image = Sum(
            {path: delta for path, delta in adapters.lora.items() if path not in text},
            {path: weight for path, weight in adapters.merged.items() if path not in text},
        )
        return Row(self.states, self.pooled, text, image)


class Merged(NamedTuple):
    """The few rows that run a wide set. In the batched product, every row would pay for them."""

    rows: Tensor  # [n]
    weights: Tensor  # [n, out, in]


@dataclass(frozen=True)
class Conditioning:
    """Rows, stacked. It travels with the forward pass, so the model has no state to switch."""

    text: Mapping[str, Tensor]  # [row, token, width]
    lora: Lora
    pooled: Tensor  # [row, width]
    seen: dict[str, Tensor] | None = None
    """Training gives a dict, to be told what each cross-attention block read of the image."""
    merged: Mapping[str, Merged] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Conditioning":
        pooled, merged = torch.stack([row.pooled for row in rows]), {}
        for path in {path for row in rows for path in row.image.merged}:
            wide = [at for at, row in enumerate(rows) if path in row.image.merged]
            weights = torch.stack([rows[at].image.merged[path] for at in wide])
            merged[path] = Merged(torch.tensor(wide, device=pooled.device), weights)
        text = {path: torch.stack([row.text[path] for row in rows]) for path in rows[0].text}
        return cls(text, stacked([row.image.lora for row in rows]), pooled, merged=merged)

    def __len__(self) -> int:
        return self.pooled.shape[0]

    def changes(self, path: str) -> bool:
        """Whether that layer's output can differ between rows whose input is the same."""
        return path in self.text or path in self.lora or path in self.merged

    def project(self, path: str, layer: nn.Module, image: Tensor) -> Tensor:
        """[row, position, width] through an attention projection, under each row's adapters."""
        if path in self.text:
            return self.text[path]
        output = layer(image)
        if path in self.lora:
            output = output + self.lora[path](image)
        if path in self.merged:
            rows, weights = self.merged[path]
            output.index_add_(0, rows, image[rows] @ weights.mT)
        return output
