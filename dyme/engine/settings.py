"""What an engine can be told. A process without torch can import it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EngineSettings:
    max_branches: int = 2
    """The most adapter sets that `additive` deals a subset into."""
    relevance: float = 0.6
    """The response from which a member that came only through an ancestor runs."""
    negate_names: bool = True
    """Under `additive`, lead the negative prompt with the names of the running members."""
    max_rows: int | None = None
    """U-Net rows in one forward pass. None suits the number to the image size and the device."""
    cache_bytes: int = 1 << 30
