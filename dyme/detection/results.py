"""What the detector says of a picture. A process without torch can import it."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dyme.errors import BadRequest

DEFAULT_FALSE_ALARMS = 0.01
"""The share of innocent pictures that the whole list may flag."""
DEFAULT_JUDGE = "hf-hub:timm/ViT-B-16-SigLIP"


def checked_rate(false_alarms: float) -> float:
    """Gives a share of false alarms back, or raises BadRequest."""
    if not 1e-6 <= false_alarms < 1:  # A few hundred pictures say nothing of a rarer alarm.
        raise BadRequest("false_alarms", "must be a share between 0.000001 and 1, such as 0.01.")
    return false_alarms


class Box(NamedTuple):
    """A rectangle of a picture, in pixels."""

    left: int
    top: int
    right: int
    bottom: int


class Hit(NamedTuple):
    """A concept's best region in a picture."""

    score: float
    """A multiple of the threshold: over 1 for a hit, and at most 1 for a near miss."""
    box: Box


@dataclass(frozen=True)
class Detection:
    """The listed concepts that one picture shows or nearly shows, by id and clearest first."""

    hits: Mapping[str, Hit] = field(default_factory=dict)
    near: Mapping[str, Hit] = field(default_factory=dict)
    """The closest concepts that are under the threshold."""
    unsought: tuple[str, ...] = ()
    """The concepts that nothing could look for, so that only a prompt's words hold them."""

    def among(self, ids: Container[str]) -> "Detection":
        """The part that concerns some concepts, such as those that a tenant has no licence for."""
        return Detection(
            {id: hit for id, hit in self.hits.items() if id in ids},
            {id: hit for id, hit in self.near.items() if id in ids},
            tuple(id for id in self.unsought if id in ids),
        )
