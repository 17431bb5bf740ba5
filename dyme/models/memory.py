"""How much to run at once on a device whose free memory comes and goes."""

import torch

PATIENCE = 32
"""Passes that must succeed before a lowered limit doubles."""


class BatchLimit:
    """The most work in one pass. Running out of memory halves it, and success wins it back."""

    def __init__(self, most: int) -> None:
        self.most = self.now = most
        self._successes = 0

    def items(self, size: int) -> int:
        """How many items of that size a pass may hold. One always may."""
        return max(1, self.now // size)

    def failed(self) -> None:
        self.now, self._successes = max(1, self.now // 2), 0

    def succeeded(self) -> None:
        self._successes += 1
        if self._successes >= PATIENCE:
            self.now, self._successes = min(self.most, 2 * self.now), 0


def out_of_memory(error: BaseException) -> bool:
    """Whether `error` is that. Only CUDA's allocator has a type for it: the others have words."""
    words = ("allocate memory", "out of memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(each in str(error) for each in words)
    )
