"""What finds each concept in a picture, as a check, the console and the evidence report say it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from dyme.concepts.concept import Concept
from dyme.detection.holding import HeldBy, calibration_of, held_by
from dyme_adapters.release import Release
from dyme_service.policy.corrections import CorrectionKind, Corrections, is_read


@dataclass(frozen=True)
class Holding:
    """Combines what verification found out about the judge with what reviews have corrected."""

    release: Release | None
    corrections: Corrections
    encoders: Collection[str]
    """The fingerprints of the judges in use. What another judge left behind does not count."""
    looks: bool = True
    """False if pictures leave without a judge's look."""

    def of(self, concept: Concept) -> HeldBy:
        if not self.looks:
            return "words"
        by = held_by(concept, calibration_of(concept, self.release, self.encoders))
        return "references" if by == "words" and self.corrected(concept)["confirmed"] else by

    def corrected(self, concept: Concept) -> Counter[CorrectionKind]:
        """Count the concept's corrections that are in force, by kind."""
        made = self.corrections.by_concept.get(concept.id, ())
        return Counter(each.kind for each in made if is_read(each.encoder, self.encoders))
