"""Which steps of a `fast` image run the whole denoiser. docs/performance.md has the trials."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reuse:
    """The schedule of a `fast` image. A plan holds it, so that a receipt replays after tuning.

    A full step runs every row. A shallow step runs the first row's shallow layers, on a forecast of
    its own deep features, and adds a forecast of what the other rows would add.
    """

    interval: int = 3
    """One step in this many is full."""
    min_full: int = 7
    """The fewest full steps. A picture's distance from the exact one follows their number."""
    min_steps: int = 10
    """With fewer steps than this, as a distilled model has, every step is full."""
    late_bias: float = 1.2
    """The exponent that puts full steps closer together near the end. 1 spaces them evenly."""
    momentum: float = 0.5
    """The share of the slope between the last two full steps that a forecast carries on."""

    def shallow_steps(self, steps: int) -> frozenset[int]:
        """The numbers of the shallow steps among `steps`. The first and the last are full."""
        if steps < self.min_steps:
            return frozenset()
        gaps = max(self.min_full, round(steps / self.interval)) - 1
        left = (((gaps - at) / gaps) ** self.late_bias for at in range(gaps + 1))
        return frozenset(range(steps)) - {round((steps - 1) * (1 - share)) for share in left}
