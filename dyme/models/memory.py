"""Adapts batch sizes to a device whose free memory varies."""

import torch

RECOVERY_PASSES = 32
"""The forward passes that must succeed before a batch limit that was halved doubles again."""


class BatchLimit:
    """A limit on the size of a batch. It halves when memory runs out, and recovers with success."""

    def __init__(self, most: int) -> None:
        self.most = self.now = most
        self._successes = 0

    def items(self, size: int) -> int:
        """How many items of that size fit within the limit, but at least one."""
        return max(1, self.now // size)

    def failed(self) -> None:
        self.now, self._successes = max(1, self.now // 2), 0

    def succeeded(self) -> None:
        self._successes += 1
        if self._successes >= RECOVERY_PASSES:
            self.now, self._successes = min(self.most, 2 * self.now), 0


def out_of_memory(error: BaseException) -> bool:
    """Whether `error` means out of memory. Only CUDA has a type for it, so messages are read."""
    words = ("allocate memory", "out of memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(each in str(error) for each in words)
    )
