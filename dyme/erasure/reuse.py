"""Which steps of a `fast` image run the whole denoiser. docs/performance.md has the trials."""

from dataclasses import dataclass

MIN_FAST_STEPS = 10
"""A request for fewer steps, as a distilled model takes, is drawn the same at both speeds."""


@dataclass(frozen=True)
class Reuse:
    """The schedule of a `fast` image. A plan holds it, so that a receipt replays after tuning.

    A full step runs every row. A shallow step runs the first row's shallow layers, on a forecast of
    its own deep features, and adds what the other rows added at the last full step.
    """

    full_share: float = 1 / 3
    """The share of the steps that are full."""
    min_full: int = 7
    """The fewest full steps. A picture's distance from the exact one follows their number."""
    late_bias: float = 1.2
    """The exponent that puts full steps closer together near the end. 1 spaces them evenly."""
    momentum: float = 0.5
    """The share of the slope between the last two full steps that a forecast carries on."""
    fade: float = 0.85
    """What is left of the other rows' part after each shallow step. Held whole, it overshoots."""

    @classmethod
    def under_guidance(cls, ratio: float) -> "Reuse":
        """The schedule for `ratio` times the model's usual guidance, which magnifies each error."""
        more = max(ratio, 1) ** 0.5
        return cls(cls.full_share * more, round(cls.min_full * more))

    def shallow_steps(self, steps: int) -> frozenset[int]:
        """The numbers of the shallow steps among `steps`. The first and the last are full."""
        gaps = max(self.min_full, round(steps * self.full_share)) - 1
        if gaps >= steps - 1:
            return frozenset()
        left = (((gaps - at) / gaps) ** self.late_bias for at in range(gaps + 1))
        return frozenset(range(steps)) - {round((steps - 1) * (1 - share)) for share in left}
