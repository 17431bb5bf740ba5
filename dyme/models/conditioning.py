"""Everything that tells one row of a batch from another, apart from its latents and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dyme.models.layers import Constant, Merged, RowLora
from dyme.models.lora import Lora, Sum, stacked
from dyme.models.styles import Styled, Styles, Use, uses_by_path
from dyme.models.text import Text


class Row(NamedTuple):
    """One row's prompt and adapters. They are the same at every step, so are worked out once."""

    text: Text
    guidance: float
    """For a model that reads the guidance scale."""
    outputs: Mapping[str, Tensor]
    """Of each layer that reads only the text, adapters included: [token, width]."""
    adapters: Sum = Sum()
    """The adapters' changes to the other layers."""
    styles: Styles = ()

    def styled(self, styles: Styles) -> "Row":
        """This bare row, with those style LoRAs."""
        states, outputs = self.text.states[0], dict(self.outputs)
        for style, scale in styles:
            for path in outputs.keys() & style.denoiser.keys():
                outputs[path] = outputs[path].add(style.denoiser[path](states), alpha=scale)
        return self._replace(outputs=outputs, styles=styles)

    def under(self, adapters: Sum) -> "Row":
        """This bare row, with those adapters."""
        states = self.text.states[0]
        outputs = {p: adapters.applied(p, states, bare) for p, bare in self.outputs.items()}
        rest = Sum(
            {path: delta for path, delta in adapters.lora.items() if path not in outputs},
            {path: weight for path, weight in adapters.merged.items() if path not in outputs},
        )
        return self._replace(outputs=outputs, adapters=rest)


@dataclass(frozen=True)
class RowBatch:
    """Rows, stacked along a first dimension."""

    text: Text
    guidance: Tensor  # [row]
    lora: Lora
    merged: Mapping[str, Merged] = field(default_factory=dict)
    outputs: Mapping[str, Tensor] = field(default_factory=dict)  # [row, token, width]
    styles: Mapping[str, Sequence[Use]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "RowBatch":
        states, merged = torch.cat([row.text.states for row in rows]), {}
        for path in {path for row in rows for path in row.adapters.merged}:
            wide = [at for at, row in enumerate(rows) if path in row.adapters.merged]
            weights = torch.stack([rows[at].adapters.merged[path] for at in wide])
            merged[path] = Merged(torch.tensor(wide, device=states.device), weights)
        return cls(
            Text(states, torch.cat([row.text.pooled for row in rows])),
            torch.tensor([float(row.guidance) for row in rows], device=states.device),
            stacked([row.adapters.lora for row in rows]),
            merged,
            {path: torch.stack([row.outputs[path] for row in rows]) for path in rows[0].outputs},
            uses_by_path([row.styles for row in rows], states.device),
        )

    def layers(self, bare: Mapping[str, nn.Module]) -> dict[str, nn.Module]:
        """What stands in for the `bare` layers, wherever these rows need something to."""
        adapted = {
            path: RowLora(bare[path], self.lora.get(path), self.merged.get(path))
            for path in {*self.lora, *self.merged}
        }
        styled = {
            path: Styled(adapted.get(path, uses[0].change.layer), uses)
            for path, uses in self.styles.items()
        }
        known = {path: Constant(output) for path, output in self.outputs.items()}
        return {**adapted, **styled, **known}


@dataclass(frozen=True)
class Conditioning:
    """A batch of rows, and the view of the denoiser that runs each under its own adapters."""

    rows: RowBatch
    denoiser: nn.Module

    def __len__(self) -> int:
        return len(self.rows.guidance)
