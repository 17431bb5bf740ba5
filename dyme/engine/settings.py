"""The settings of an engine. A process without torch can import it."""

from dataclasses import dataclass

from dyme.erasure.planning import PlanSettings


@dataclass(frozen=True)
class EngineSettings(PlanSettings):
    """How an engine plans, and how much of the device it may use."""

    max_rows: int | None = None
    """Rows in one forward pass. None suits the number to the image size and the device."""
    cache_bytes: int | None = None
    """The size of the adapter cache on the device. None suits it to the model's adapters."""
