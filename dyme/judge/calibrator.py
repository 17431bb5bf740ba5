"""Has the bare model draw a concept, to set its threshold or to confirm a provisional hit."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from dyme.concepts.concept import Concept
from dyme.judge.bank import Bank
from dyme.judge.examples import Drawer, Example
from dyme.judge.scoring import CaptionScorer, Sighting
from dyme.judge.thresholds import STRICTEST, Levels, between, calibration_of
from dyme.judge.wording import caption
from dyme_adapters.release import Calibration, Release

EXAMPLES = 4
"""The model's own pictures that calibrate one concept."""
MOST_CALIBRATED = 4
"""The concepts that one picture can have calibrated while it waits: those that it is most like."""


class Calibrator:
    """Measures what one scorer makes of one model's pictures, and remembers. Threads share it."""

    def __init__(self, scorer: CaptionScorer, bank: Bank, drawer: Drawer) -> None:
        self._scorer, self.bank, self.drawer = scorer, bank, drawer
        self._measured: dict[str, Calibration] = {}

    def examples(self, concept: Concept, count: int = EXAMPLES) -> list[Example]:
        """Prompts for a concept, whose bystanders the model draws and are least like it."""
        bank = self.bank
        likeness = bank.scores(self._scorer.embedded([concept]))[:, 0].tolist()
        drawn = bank.drawn or {bank.words_of(at)[0]: at for at in range(len(likeness))}
        nouns = sorted(drawn, key=lambda noun: likeness[drawn[noun]])[: len(drawn) // 2 + 1]
        return [Example.of(concept, number, nouns) for number in range(count)]

    def calibrate(self, concept: Concept, count: int = EXAMPLES) -> Calibration:
        """What the judge makes of the bare model's pictures of a concept, which it may draw."""
        scorer, text = self._scorer, caption(concept)
        if text not in self._measured or count > EXAMPLES:
            drawn = self.drawer.bare([each.request for each in self.examples(concept, count)])
            views = torch.stack([scorer.best_view(each.views, [concept]) for each in drawn])
            found = calibration_of(scorer.fingerprint, self.bank, scorer.embedded([concept]), views)
            # NaN is no evidence that the model cannot draw it.
            unseen = found.own is None and any(each.broken for each in drawn)
            self._measured[text] = replace(found, unseen=unseen)
        return self._measured[text]

    def confirmed(self, sightings: Sequence[Sighting], release: Release | None) -> list[Sighting]:
        """The sightings, less the provisional ones that are unlike the model's own pictures.

        Among thousands of names some fit any picture by chance. The model draws nothing like that
        picture when it is asked for them.
        """

        def known(concept: Concept) -> Calibration | None:
            released = self._scorer.calibration(concept, release)
            return released or self._measured.get(caption(concept))

        waiting = [each for each in sightings if each.provisional and not known(each.concept)]
        for each in waiting[:MOST_CALIBRATED]:
            self.calibrate(each.concept)
        return [
            each
            for each in sightings
            if not each.provisional or self._bears_out(known(each.concept), each)
        ]

    def _bears_out(self, measured: Calibration | None, sighting: Sighting) -> bool:
        """A name that fits its own pictures far worse than a noun does fits them by chance."""
        if measured is None:
            return False
        if measured.own is None:
            return measured.unseen
        centre = float(Levels.of(self.bank, self._scorer.embedded([sighting.concept])).centre)
        clear = measured.own > centre + between(*self.bank.typical, STRICTEST)
        return clear and sighting.cosine > between(measured.rival, measured.own)
