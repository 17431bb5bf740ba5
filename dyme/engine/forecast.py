"""Estimates a tensor at a shallow step from its values at the last two full steps."""

from torch import Tensor


class Forecast:
    """A damped linear extrapolation. With one value so far, it repeats that value."""

    def __init__(self, momentum: float) -> None:
        self._momentum = momentum
        self._known: list[tuple[int, Tensor]] = []

    def add(self, step: int, value: Tensor) -> None:
        self._known = [*self._known[-1:], (step, value)]

    def at(self, step: int) -> Tensor:
        (earlier, before), (latest, value) = self._known[0], self._known[-1]
        if earlier == latest:
            return value
        return value.add(
            value - before, alpha=self._momentum * (step - latest) / (latest - earlier)
        )
