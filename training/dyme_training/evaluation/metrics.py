"""The paper's accuracies, in percent, each with an interval."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

Z = 1.959964
"""The normal quantile of a two-sided 95% interval."""


@dataclass(frozen=True)
class Estimate:
    """A measured value, its 95% confidence interval, and the number of images behind it."""

    value: float
    low: float
    high: float
    images: int

    def record(self) -> dict[str, float]:
        """The estimate as results.json has it, to two decimal places."""
        return {part: round(figure, 2) for part, figure in vars(self).items()}


def rate(outcomes: Iterable[bool]) -> Estimate:
    """The percentage of true outcomes, with Wilson's interval, which stays sound at 0% and 100%."""
    found = list(outcomes)
    n, share = len(found), sum(found) / len(found)
    centre = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    half = Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return Estimate(100 * share, max(0, 100 * (centre - half)), min(100, 100 * (centre + half)), n)


def harmonic(leak: float, utility: float) -> float:
    """The harmonic mean of the percentage erased (100 − `leak`) and the percentage preserved."""
    erased = 100 - leak
    return 2 * erased * utility / (erased + utility) if erased > 0 and utility > 0 else 0.0


def harmonic_estimate(leak: Estimate, utility: Estimate) -> Estimate:
    """The harmonic accuracy, with bounds that take both rates at their worst and at their best."""
    return Estimate(
        harmonic(leak.value, utility.value),
        harmonic(leak.high, utility.low),
        harmonic(leak.low, utility.high),
        leak.images + utility.images,
    )
