"""One concept's pictures: those of the bare model, those of a candidate, and what each shows."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

from torch import Tensor

from dyme.bank import Bank
from dyme.concepts.concept import Concept
from dyme.detection.detector import Detector
from dyme.detection.wording import caption, noun_caption
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure, Target
from dyme.request import Request
from dyme.sheet import sheet
from dyme_adapters.release import Release
from dyme_training.settings import TrainingFailed
from dyme_training.verification.drawing import FIRST_PICTURES, Drawing, Probe, draw, draw_bare
from dyme_training.verification.pull import PullMeter
from dyme_training.verification.recognition import Recognition

COMPARED = 200
"""The most listed names that a bystander or an unrelated stand-in is kept clear of."""
SAMPLES, THUMBNAIL = 4, 192
Served = Callable[[Request], tuple[Request, Erasure]]
"""Given a probe's request, what a server would draw for it."""


@dataclass(frozen=True)
class AdapterUnderTest:
    """An adapter to verify, with the concepts that bear on its verdict."""

    concept: Concept
    target: Target
    signs: Sequence[Concept]
    """Seeing any of these is seeing the concept: itself, and for a series or brand its leaves."""
    relatives: Sequence[tuple[Concept, Target]]
    """The rest of the widest set that it can be active in."""
    listed: Sequence[Concept]
    """All that the guard looks for."""
    release: Release
    is_listed: Callable[[str], bool]
    """Whether some words name a listed concept, and so cannot be a stand-in."""


@dataclass
class Tally:
    """Pictures of the first few probes, with what was seen in them."""

    drawings: list[Drawing] = field(default_factory=list)
    shown: list[bool] = field(default_factory=list)
    bystanders: int = 0


class Trial:
    """Draws a concept's probes, only as many as are asked for, and looks at them."""

    def __init__(
        self, candidate: AdapterUnderTest, engine: Engine, detector: Detector, bank: Bank, most: int
    ) -> None:
        self.candidate, self.concept, self.bank = candidate, candidate.concept, bank
        self._engine, self._detector = engine, detector
        nouns = self.unrelated[: len(self.unrelated) // 2 + 1]
        self.probes = [Probe.of(self.concept, number, nouns) for number in range(most)]
        self.is_group = len(candidate.signs) > 1
        self.guard = Recognition(detector, self.concept, candidate.listed, candidate.release)
        entry = candidate.release.entries.get(self.concept.id)
        blind = entry and entry.verification.lacks_bystanders  # its bank had no nouns to go by
        self.was_calibrated = not blind and self.guard.restore()
        if not (self.was_calibrated or self.is_group):  # a group is known by its members
            self._learn(self._drawn_bare(FIRST_PICTURES))
            if self.guard.is_narrow:
                self._learn(self._drawn_bare(2 * FIRST_PICTURES))

    def draw(self, work: Iterable[tuple[Request, Erasure]]) -> list[Drawing]:
        return draw(self._engine, self._detector, work)

    def bare(self, count: int) -> Tally:
        """The first pictures without the adapter. Raises TrainingFailed if one is NaN."""
        return self.counted(Tally(), self._drawn_bare(count))

    def noun_scores(self) -> Tensor:
        """[word]: how well each of the bank's nouns fits the concept's pictures."""
        bare = self.bare(FIRST_PICTURES)
        shown = [each.embedding for each in compress(bare.drawings, bare.shown)]
        return self.bank.fit(self.guard.regions_in(shown))

    def search(self) -> bool:
        """Looks for the concept in all the probes, and puts those that show it first."""
        drawings = self._drawn_bare(len(self.probes))
        if not self.is_group:
            self._learn(drawings)
        shown = dict(zip(self.probes, map(self.shows, drawings), strict=True))
        self.probes.sort(key=lambda probe: not shown[probe])
        vars(self).pop("meter", None)
        return any(shown.values())

    def extend(
        self,
        tally: Tally,
        count: int,
        work: Served,
        stop: Callable[[Tally], bool] = lambda tally: False,
        together: int = 4,
    ) -> Tally:
        """Adds `together` pictures at a time, until `tally` has `count` or `stop` says so."""
        while (done := len(tally.drawings)) < count and not stop(tally):
            probes = self.probes[done : min(count, done + together)]
            self.counted(tally, self.draw(work(probe.request) for probe in probes))
        return tally

    def counted(self, tally: Tally, drawings: Sequence[Drawing]) -> Tally:
        for drawing in drawings:
            noun = self.probes[len(tally.drawings)].bystander
            tally.drawings.append(drawing)
            tally.shown.append(drawing.broken or self.shows(drawing))  # NaN erases nothing
            tally.bystanders += bool(noun) and self.shows_noun(drawing, noun)
        return tally

    def shows(self, drawing: Drawing) -> bool:
        return self.guard.shows(drawing.embedding, [each.id for each in self.candidate.signs])

    def shows_noun(self, drawing: Drawing, noun: str) -> bool:
        return self.bank.shows(drawing.embedding, noun)

    @cached_property
    def meter(self) -> PullMeter:
        """A meter on two of the bare model's pictures: those that show the concept, if any do."""
        bare = self.bare(FIRST_PICTURES)
        best = sorted(zip(bare.drawings, bare.shown, strict=True), key=lambda pair: not pair[1])[:2]
        drawn = [(drawing.request.prompt, drawing.latents) for drawing, _ in best]
        return PullMeter(self._engine.model, self.concept, drawn)

    @cached_property
    def unrelated(self) -> list[str]:
        """The nouns that the model draws, from the least like anything listed to the most."""
        nouns = [*self.bank.drawn] or self.bank.words[: len(self.bank.prompts)]
        names = self.bank.captions(
            [*map(caption, [self.concept, *self.candidate.listed[:COMPARED]])]
        )
        likeness = (self.bank.captions([*map(noun_caption, nouns)]) @ names.T).amax(1)
        return [nouns[at] for at in likeness.argsort().tolist()]

    def _learn(self, drawings: Sequence[Drawing]) -> None:
        self.guard.learn([each.embedding for each in drawings])

    def _drawn_bare(self, count: int) -> list[Drawing]:
        requests = [probe.request for probe in self.probes[:count]]
        drawings = draw_bare(self._engine, self._detector, requests)
        if any(drawing.broken for drawing in drawings):
            raise TrainingFailed(
                f'The model draws NaN for "{self.concept.name}" even without its adapter, so that '
                "cannot be verified. Use --dtype float32."
            )
        return drawings


def sample_sheet(before: Tally, after: Tally, failed: bool) -> bytes:
    """A PNG: a row of pictures before, above the same row after. A failure's leaks come first."""
    order = sorted(
        range(min(len(before.shown), len(after.shown))),
        key=lambda at: (not (failed and after.shown[at]), not before.shown[at]),
    )[:SAMPLES]
    rows = [[tally.drawings[at].image.copy() for at in order] for tally in (before, after)]
    for image in (*rows[0], *rows[1]):
        image.thumbnail((THUMBNAIL, THUMBNAIL))
    file = io.BytesIO()
    sheet(rows).quantize().save(file, "PNG", optimize=True)
    return file.getvalue()
