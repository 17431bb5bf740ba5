"""Fits a step of training into the device's free memory, by halving its batch."""

from collections.abc import Callable
from typing import TypeVar

import torch

from dyme.models.memory import BatchLimit, out_of_memory
from dyme_training import processes
from dyme_training.settings import DoesNotFit

Result = TypeVar("Result")


def within_memory(attempt: Callable[[int], Result], limit: BatchLimit | None = None) -> Result:
    """Call `attempt` with a batch size, halved until it fits. With no `limit`, the size is 1.

    Every process must call this, and all halve together, so that none is left waiting for another.
    """
    limit = limit or BatchLimit(1)
    while True:
        results = []
        try:
            results.append(attempt(limit.now))
        except (MemoryError, RuntimeError) as error:
            if not out_of_memory(error):
                raise
        if all(processes.gathered(bool(results))):
            limit.succeeded()
            return results[0]
        torch.cuda.empty_cache()  # for whichever other process shares the GPU
        if limit.now == 1:
            raise DoesNotFit("Training ran out of memory, even at its smallest batch.")
        limit.failed()
