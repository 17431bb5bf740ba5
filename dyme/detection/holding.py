"""How a concept is held: by its name, by reference pictures, or by a prompt's words alone."""

from typing import Literal

from dyme.concepts.concept import Concept
from dyme_adapters.release import Calibration

HeldBy = Literal["name", "references", "words"]


def is_known_by_name(concept: Concept, calibration: Calibration | None) -> bool:
    """Whether the judge is taken to recognise a concept from its name.

    Verification settles that on the model's own pictures. Until then an artist's style is taken
    to be unknown, since public judges find few of them, and anything else to be known.
    """
    if calibration and (calibration.own is not None or calibration.unseen):
        return not calibration.unseen
    return concept.kind != "style"


def held_by(concept: Concept, calibration: Calibration | None) -> HeldBy:
    """What finds a concept in a picture. `calibration` is that of its entry in a release."""
    if is_known_by_name(concept, calibration):
        return "name"
    return "references" if concept.pictures else "words"
