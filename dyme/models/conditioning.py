"""The conditioning of each row of a denoiser's batch: its prompt, adapters and style LoRAs."""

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
    """The prompt and adapters of one batch row, prepared once for all the denoising steps."""

    text: Text
    guidance: float
    """The guidance scale, for a model that takes it as an input, such as an LCM or FLUX."""
    outputs: Mapping[str, Tensor]
    """Precomputed [token, width] outputs of the layers that read only the text, by layer path."""
    adapters: Sum = Sum()
    """The erasure adapters' changes to the layers that are not precomputed in `outputs`."""
    styles: Styles = ()

    def styled(self, styles: Styles) -> "Row":
        """Return this row, which has no adapters yet, with style LoRAs applied."""
        states, outputs = self.text.states[0], dict(self.outputs)
        for style, scale in styles:
            for path in outputs.keys() & style.denoiser.keys():
                outputs[path] = outputs[path].add(style.denoiser[path](states), alpha=scale)
        return self._replace(outputs=outputs, styles=styles)

    def under(self, adapters: Sum) -> "Row":
        """Return this row, which has no adapters yet, with a set of erasure adapters applied."""
        states = self.text.states[0]
        outputs = {p: adapters.applied(p, states, bare) for p, bare in self.outputs.items()}
        rest = Sum(
            {path: delta for path, delta in adapters.lora.items() if path not in outputs},
            {path: weight for path, weight in adapters.merged.items() if path not in outputs},
        )
        return self._replace(outputs=outputs, adapters=rest)


@dataclass(frozen=True)
class RowBatch:
    """The prompts, adapters and style LoRAs of several rows, stacked for one forward pass."""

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
        """The modules, by path, that replace `bare` layers to give each row its own LoRAs."""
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
