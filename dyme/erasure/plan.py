"""All that is decided about one image before it is drawn. A receipt stores it, to be run again."""

from dataclasses import dataclass

from dyme.request import Request
from dyme_adapters.release import Release


@dataclass(frozen=True)
class PlannedAdapter:
    """An adapter that runs."""

    concept: str
    digest: str


@dataclass(frozen=True)
class PlannedRow:
    """One row of the denoiser's batch. A step's prediction is the weighted sum of its rows."""

    weight: float
    concepts: tuple[str, ...] = ()
    """Those whose adapters are summed in this row."""
    negative: bool = False
    """It reads the negative prompt, in place of the prompt."""


@dataclass(frozen=True)
class Plan:
    """Exactly what the engine runs for one image."""

    request: Request
    """As the model reads it: names as they are listed, erased names negated, defaults filled in."""
    adapters: tuple[PlannedAdapter, ...]
    turns: tuple[tuple[PlannedRow, ...], ...]
    """The rows of each step, in a cycle. Only `switch` has more than one turn."""
    warnings: tuple[str, ...] = ()

    @property
    def applied(self) -> tuple[str, ...]:
        """The ids of the concepts whose adapters run."""
        return tuple(adapter.concept for adapter in self.adapters)

    def in_force(self, release: Release) -> bool:
        """Whether every adapter that it runs is the one that `release` has for its concept."""
        entries = [release.entries.get(adapter.concept) for adapter in self.adapters]
        return [entry and entry.digest for entry in entries] == [a.digest for a in self.adapters]
