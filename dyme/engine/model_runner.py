"""Runs sequences of one image size, in forward passes that mix their rows, times and adapters."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import torch
from torch import Tensor

from dyme.engine.sequence import Sequence, Shape
from dyme.models.conditioning import Conditioning, RowBatch
from dyme.models.family import ModelFamily, Output
from dyme.models.memory import BatchLimit, out_of_memory

Predictor = Callable[[Tensor, Tensor, Conditioning], Output]


class Pass(NamedTuple):
    """The rows that go through the denoiser together, in one forward pass."""

    owners: Tensor
    """For each row, the place of its sequence in the batch."""
    conditioning: Conditioning


class Batch:
    """The forward passes of some sequences. Stacking rows costs a copy, so steps reuse it."""

    def __init__(self, model: ModelFamily, sequences: list[Sequence], max_rows: int) -> None:
        self.sequences, self.max_rows = sequences, max_rows
        self.rows = [sequence.rows for sequence in sequences]
        owned = [(at, row) for at, rows in enumerate(self.rows) for row in rows]
        count = -(-len(owned) // max_rows)
        self.passes = []
        for number in range(count):  # of even sizes, since a nearly empty pass is wasteful
            part = owned[number * len(owned) // count : (number + 1) * len(owned) // count]
            owners, rows = zip(*part, strict=True)
            conditioning = model.bind(RowBatch.of(rows), owners)
            self.passes.append(Pass(torch.tensor(owners, device=model.device), conditioning))

    def holds(self, sequences: list[Sequence]) -> bool:
        return [id(sequence.rows) for sequence in sequences] == [id(rows) for rows in self.rows]


class ModelRunner:
    """Predicts for batches of sequences, within the memory that the device has free."""

    def __init__(self, model: ModelFamily, positions: int) -> None:
        self.model = model
        self.limit = BatchLimit(positions)
        """The most latent positions in a forward pass. It falls when memory runs out."""
        self.predictor: Predictor = model.full_pass
        self._batches: dict[tuple[Shape, bool], Batch] = {}

    def predict(self, sequences: list[Sequence]) -> list[Output]:
        """Give each sequence's output. Out of memory, halve the pass and retry.

        The sequences are of one size, and all at a full step or all at a shallow one.
        """
        counts = [len(sequence.rows) for sequence in sequences]
        max_rows = min(sum(counts), self.limit.items(area(sequences[0])))
        while True:
            try:
                outputs = self._run(sequences, max_rows)
            except (MemoryError, RuntimeError) as error:
                if max_rows == 1 or not out_of_memory(error):
                    raise
                self._batches.clear()
                self.limit.failed()
                max_rows //= 2
            else:
                self.limit.succeeded()
                return [*map(Output, *(each.split(counts) for each in outputs))]

    def keep_only(self, running: Collection[Sequence]) -> None:
        """Free the stacked rows of every batch that one of its sequences has left."""
        self._batches = {
            key: batch
            for key, batch in self._batches.items()
            if all(sequence in running for sequence in batch.sequences)
        }

    def _run(self, sequences: list[Sequence], max_rows: int) -> Output:
        key = _, shallow = sequences[0].shape, sequences[0].is_shallow
        batch = self._batches.get(key)
        if batch is None or batch.max_rows != max_rows or not batch.holds(sequences):
            batch = self._batches[key] = Batch(self.model, sequences, max_rows)
        latents = torch.cat([sequence.model_input for sequence in sequences])
        # A blocking copy would wait for the device to finish the step before.
        times = torch.tensor([each.time for each in sequences]).to(latents, non_blocking=True)
        if shallow:
            given, run = torch.cat([each.features for each in sequences]), self.model.shallow_pass
            outputs = [run(latents[o], times[o], rows, given[o]) for o, rows in batch.passes]
        else:
            outputs = [self.predictor(latents[o], times[o], rows) for o, rows in batch.passes]
        return Output(*map(torch.cat, zip(*outputs, strict=True))) if outputs[1:] else outputs[0]


def area(sequence: Sequence) -> int:
    """The number of latent positions in each row of a sequence."""
    return sequence.latents.shape[-2] * sequence.latents.shape[-1]
