"""Runs of one image size, as forward passes that mix their rows, times and adapters."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dyme.engine.conditioning import Conditioning
from dyme.engine.model import Model
from dyme.engine.run import Run


class Batch:
    """Stacking the rows costs a copy, so a batch is kept for as long as they stay the same."""

    def __init__(self, runs: Sequence[Run], max_rows: int) -> None:
        self.runs, self.max_rows = runs, max_rows
        self._rows = [run.rows for run in runs]
        rows = [row for run in runs for row in run.rows]
        self.passes = [
            Conditioning.of(rows[first : first + max_rows])
            for first in range(0, len(rows), max_rows)
        ]

    def holds(self, runs: Sequence[Run]) -> bool:
        return runs == self.runs and all(
            run.rows is rows for run, rows in zip(runs, self._rows, strict=True)
        )

    def predict(self, model: Model) -> tuple[Tensor, ...]:
        """For each run, [row, channel, y, x]."""
        counts = [len(rows) for rows in self._rows]
        latents = torch.cat([run.unet_input.expand(len(run.rows), -1, -1, -1) for run in self.runs])
        times = latents.new_tensor([float(run.time) for run in self.runs for _ in run.rows])
        parts = latents.split(self.max_rows), times.split(self.max_rows), self.passes
        return torch.cat([model.predict(*part) for part in zip(*parts, strict=True)]).split(counts)
