"""How a concept is held: by its name, by reference pictures, or by a prompt's words alone."""

from collections.abc import Collection
from typing import Literal

from dyme.concepts.concept import Concept
from dyme_adapters.release import Calibration, Release

HeldBy = Literal["name", "untested", "references", "words"]
"""`untested`: by a name that verification has not shown the judge to know."""


def calibration_of(
    concept: Concept, release: Release | None, encoders: Collection[str]
) -> Calibration | None:
    """A concept's calibration, if it is for this spelling and by one of `encoders`.

    Where no encoder is known to be in use, any one's calibration counts.
    """
    entry = release and (release.entries.get(concept.id) or release.rejected.get(concept.id))
    if not entry or (entry.name, entry.kind) != (concept.name, concept.kind):
        return None
    found = entry.calibration
    return found if found and found.judge.startswith(tuple(encoders) or "") else None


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
        return "name" if calibration and calibration.own is not None else "untested"
    return "references" if concept.pictures else "words"
