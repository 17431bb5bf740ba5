"""When to stop training: by how much of the names' effect the adapters still leave."""

import math
from collections.abc import Iterable

MOST_ROUNDS = 6
MEASURED = 16
"""The updates at the end of a round on which the residual is measured."""
SMALL, PROGRESS = 0.05, 0.15
"""A residual that is small enough, and the share that a round must remove to earn another."""


class Convergence:
    """Follows the residual: the reconstruction loss, as a share of the bare model's."""

    def __init__(self) -> None:
        self.residual = math.inf
        self._left, self._unerased = 0.0, 0.0

    def add(self, losses: Iterable[tuple[float, float]]) -> None:
        """Count one update: each process's loss with the adapters, and without."""
        for left, unerased in losses:
            self._left, self._unerased = self._left + left, self._unerased + unerased

    def ends_round(self) -> bool:
        """Whether this round is the last, since little is left or it gained little."""
        before, self.residual = self.residual, self._left / max(self._unerased, 1e-12)
        self._left, self._unerased = 0.0, 0.0
        return self.residual <= SMALL or self.residual > (1 - PROGRESS) * before
