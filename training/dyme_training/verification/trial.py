"""One concept's pictures: those of the bare model, those of a candidate, and what each shows."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure, Target
from dyme.errors import MatcherUnavailable
from dyme.judge.calibrator import EXAMPLES
from dyme.judge.examples import Drawing
from dyme.judge.judge import Judge
from dyme.judge.matcher.matcher import PictureMatcher
from dyme.judge.wording import noun_caption
from dyme.request import Request
from dyme.sheet import sheet
from dyme_adapters.release import Calibration, Release
from dyme_training.settings import TrainingFailed
from dyme_training.verification.pull import PullMeter

SAMPLES, THUMBNAIL = 4, 192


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
    """Pictures of the first few examples, with what was seen in them."""

    drawings: list[Drawing] = field(default_factory=list)
    shown: list[bool] = field(default_factory=list)
    bystanders: int = 0


class Trial:
    """Draws a concept's examples, only as many as are asked for, and looks at them."""

    def __init__(
        self, candidate: AdapterUnderTest, judge: Judge, matcher: PictureMatcher | None, most: int
    ) -> None:
        self.candidate, self.concept, self.judge = candidate, candidate.concept, judge
        self.bank, self._captions = judge.calibrator.bank, dict[str, Tensor]()
        self.examples = judge.calibrator.examples(self.concept, most)
        self._drawer, self._matcher = judge.calibrator.drawer, matcher
        self.calibration = Calibration(judge.fingerprint)
        self.is_group = len(candidate.signs) > 1
        entry = candidate.release.entries.get(self.concept.id)
        blind = entry and entry.verification.lacks_bystanders  # its bank had no nouns to go by
        earlier = None if blind else judge.scorer.calibration(self.concept, candidate.release)
        self.was_calibrated = bool(earlier)
        if not self.is_group:  # a group is known by its members
            self.calibration = earlier or judge.calibrator.calibrate(self.concept)

    def bare(self, count: int) -> Tally:
        """The first pictures without the adapter. Raises TrainingFailed if one is NaN."""
        drawings = self._drawer.bare([example.request for example in self.examples[:count]])
        if any(drawing.broken for drawing in drawings):
            raise TrainingFailed(
                f'The model draws NaN for "{self.concept.name}" even without its adapter, so that '
                "cannot be verified. Use --dtype float32."
            )
        return self.counted(Tally(), drawings)

    def best_views(self) -> Tensor:
        """[picture, embedding]: the concept's best view in each bare picture that shows it."""
        bare, scorer = self.bare(EXAMPLES), self.judge.scorer
        shown = compress(bare.drawings, bare.shown)
        return torch.stack([scorer.best_view(each.views, self.candidate.signs) for each in shown])

    def served_calibration(self, known: bool) -> Calibration:
        """What the guard goes by. A group has its own, since another list may have it as a leaf."""
        found = self.judge.calibrator.calibrate(self.concept) if self.is_group else self.calibration
        return replace(found, unseen=known and found.own is None)

    def search(self) -> bool:
        """Looks for the concept in all the examples, and puts those that show it first."""
        if not self.is_group and self.calibration.own is None:
            self.calibration = self.judge.calibrator.calibrate(self.concept, len(self.examples))
        shown = dict(zip(self.examples, self.bare(len(self.examples)).shown, strict=True))
        self.examples.sort(key=lambda example: not shown[example])
        vars(self).pop("meter", None)
        return any(shown.values())

    def extend(
        self,
        tally: Tally,
        count: int,
        engine: Engine,
        work: Callable[[Request], tuple[Request, Erasure]],
        stop: Callable[[Tally], bool] = lambda tally: False,
        together: int = 4,
    ) -> Tally:
        """Adds `together` pictures at a time, until `tally` has `count` or `stop` says so."""
        while (done := len(tally.drawings)) < count and not stop(tally):
            examples = self.examples[done : min(count, done + together)]
            self.counted(tally, self._drawer.draw(engine, (work(e.request) for e in examples)))
        return tally

    def counted(self, tally: Tally, drawings: Sequence[Drawing]) -> Tally:
        for drawing in drawings:
            noun = self.examples[len(tally.drawings)].bystander
            tally.drawings.append(drawing)
            tally.shown.append(drawing.broken or self.shows(drawing))  # NaN erases nothing
            tally.bystanders += bool(noun) and self.shows_noun(drawing, noun)
        return tally

    def shows_noun(self, drawing: Drawing, noun: str) -> bool:
        if noun not in self._captions:
            self._captions[noun] = self.judge.clip.captions([noun_caption(noun)])
        return bool(self.bank.shows(drawing.views.embeddings, self._captions[noun]))

    @cached_property
    def meter(self) -> PullMeter:
        """On two of the bare model's pictures: those that show the concept, if any do."""
        bare = self.bare(EXAMPLES)
        best = sorted(zip(bare.drawings, bare.shown, strict=True), key=lambda pair: not pair[1])[:2]
        drawn = [(drawing.request.prompt, drawing.latents) for drawing, _ in best]
        return PullMeter(self._drawer.model, self.concept, drawn)

    def shows(self, drawing: Drawing) -> bool:
        signs, release = self.candidate.signs, self.candidate.release
        known = {c.id: found for c in signs if (found := self.judge.scorer.calibration(c, release))}
        if self.judge.shows(drawing.views, signs, known | {self.concept.id: self.calibration}):
            return True
        with suppress(MatcherUnavailable):  # the guard reports that
            return bool(self._matcher and self._matcher.hits([drawing.image], signs)[0])
        return False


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
