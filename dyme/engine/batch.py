"""Runs of one image size, as forward passes that mix their rows, times and adapters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from dyme.engine.sequence import Run
from dyme.models.conditioning import Conditioning

Predictor = Callable[[Tensor, Tensor, Conditioning, Tensor], Tensor]


class Pass(NamedTuple):
    runs: slice
    rows: Conditioning
    owners: Tensor
    """For each row, the place of its run among `runs`."""


class Batch:
    """Stacking the rows costs a copy, so a batch is kept for as long as they stay the same."""

    def __init__(self, runs: Sequence[Run], max_rows: int) -> None:
        self.runs = runs
        self._rows = [run.rows for run in runs]
        owned = [(at, row) for at, run in enumerate(runs) for row in run.rows]
        count = -(-len(owned) // max_rows)
        self.passes = []
        for number in range(count):  # of even sizes, since a nearly empty pass is wasteful
            part = owned[number * len(owned) // count : (number + 1) * len(owned) // count]
            first, last = part[0][0], part[-1][0]
            owners = torch.tensor([at - first for at, _ in part], device=runs[0].latents.device)
            rows = Conditioning.of([row for _, row in part])
            self.passes.append(Pass(slice(first, last + 1), rows, owners))

    def holds(self, runs: Sequence[Run]) -> bool:
        return runs == self.runs and all(
            run.rows is rows for run, rows in zip(runs, self._rows, strict=True)
        )

    def predict(self, predictor: Predictor) -> tuple[Tensor, ...]:
        """For each run, [row, channel, y, x]."""
        latents = torch.cat([run.unet_input for run in self.runs])
        times = latents.new_tensor([float(run.time) for run in self.runs])
        outputs = [predictor(latents[p.runs], times[p.runs], p.rows, p.owners) for p in self.passes]
        return torch.cat(outputs).split([len(rows) for rows in self._rows])
