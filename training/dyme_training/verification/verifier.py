"""Gives an adapter its verdict, and stops drawing as soon as the evidence suffices."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from dyme.bank import Bank
from dyme.detection.detector import Detector
from dyme.engine.engine import Engine
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.phrases import with_article, without_article
from dyme.erasure.replacement import MILD_CONTRAST
from dyme.erasure.reuse import MIN_FAST_STEPS
from dyme.erasure.selection import Erasure
from dyme.request import Request
from dyme_adapters.release import Entry, StandIn, Verification
from dyme_adapters.store import Store
from dyme_training.settings import TrainSettings
from dyme_training.verification import neighbours, stand_ins
from dyme_training.verification.drawing import FIRST_PICTURES
from dyme_training.verification.trial import AdapterUnderTest, Served, Tally, Trial, sample_sheet

CONTRASTS = (0, MILD_CONTRAST, 4 * MILD_CONTRAST)
UNSEEN = "The judge could not see it in the model's pictures, so only its predictions were checked."
UNDRAWN = "The model did not draw it even without the adapter."
FEW_BYSTANDERS = "The judge saw too few bystanders to tell whether the adapter keeps them."
MIN_BYSTANDERS = 2
"""The bare model must show this many bystanders, since one loss is put down to chance."""

Work = Callable[[float, Request], tuple[Request, Erasure]]
"""Given a contrast and a probe's request, what to draw."""


class Verifier:
    """Compares an adapter's pictures with the bare model's, alone and among others."""

    def __init__(
        self,
        engine: Engine,
        store: Store,
        detector: Detector,
        bank: Bank,
        settings: TrainSettings,
    ) -> None:
        self.store, self.detector, self.bank, self.settings = store, detector, bank, settings
        self.engine = engine
        self.least = settings.images or FIRST_PICTURES
        self.most = max(FIRST_PICTURES, self.least, settings.most_images)

    def __call__(self, candidate: AdapterUnderTest, entry: Entry) -> Entry:
        """The entry with its verdict, and with the calibration, stand-in and contrasts to serve."""
        trial = Trial(candidate, self.engine, self.detector, self.bank, self.most)
        concept, composition = candidate.concept, self.settings.composition
        ordinary = with_article(trial.probes[0].bystander)
        shown = trial.bare(max(self.least, FIRST_PICTURES)).shown
        known = any(shown) or trial.meter.knows_name(ordinary)
        # Every later step needs the concept among the first pictures, where a search puts it.
        drawn = any(shown[: min(self.least, FIRST_PICTURES)]) or (known and trial.search())
        if drawn and not trial.was_calibrated:
            neighbours.excuse(trial)
        stand_in = self._stand_in(trial) if drawn and not concept.has_given_substitute else None

        def alone(contrast: float, request: Request) -> tuple[Request, Erasure]:
            return request, Erasure((replace(candidate.target, contrast=contrast),), composition)

        how, joint, few = "alone", 0.0, max(1, self.least // 2)
        served: list[tuple[Served, int]] = []
        if words := drawn and self._drawing_substitute(trial):
            stand_in, contrast, tally = words[0], 0.0, words[1]
            fault = self._lost_bystanders(trial.bare(len(tally.drawings)), tally)
        else:
            contrast, tally, fault = self._least_contrast(trial, alone, self.least)
            served.append((partial(alone, contrast), self.least))
        if stand_in:
            served.append((stand_ins.served(trial, stand_in), few))
        if not fault and (words or not any(trial.bare(len(tally.drawings)).shown)):
            # These pictures say nothing of the adapter, so its predictions must.
            adapter: LoadedAdapter = self.engine.adapters[candidate.target.digest]
            fault = trial.meter.fault(adapter.float32(), ordinary)
        if not fault and drawn and candidate.relatives:
            work = self._among_others(
                replace(candidate, target=replace(candidate.target, stand_in=stand_in)), contrast
            )
            joint, among, fault = self._least_contrast(trial, work, few, False)
            how, tally = ("as served", among) if fault else (how, tally)
            served.append((partial(work, joint), few))
        fast: tuple[str, ...] | None = None  # Pictures of too few steps would say nothing of it.
        if self.engine.model.facts.steps >= MIN_FAST_STEPS:
            # Where the judge never saw the concept, no picture at any speed can say more.
            holds = not fault and (not drawn or all(self._holds_fast(trial, *s) for s in served))
            fast = (composition,) if holds else ()

        bare = trial.bare(len(tally.drawings))
        unchecked = [] if drawn else [UNSEEN if known else UNDRAWN]
        if bare.bystanders < MIN_BYSTANDERS or not tally.bystanders:
            unchecked.append(FEW_BYSTANDERS)
        verification = Verification(
            status="failed" if fault else "unconfirmed" if unchecked else "passed",
            compositions=() if fault else (composition,),
            tried=(composition,),
            images=len(tally.drawings),
            shown_before=sum(bare.shown),
            shown_after=sum(tally.shown),
            bystanders_before=bare.bystanders,
            bystanders_after=tally.bystanders,
            reason=f"Tried {how}, {fault}." if fault else " ".join(unchecked),
            sample=self.store.put_sample(sample_sheet(bare, tally, bool(fault))),
            fast=fast,
        )
        return replace(
            entry,
            verification=verification,
            calibration=trial.guard.calibration(self.store, known and not trial.is_group),
            stand_in=stand_in,
            contrast=contrast,
            joint_contrast=joint,
        )

    def _stand_in(self, trial: Trial) -> StandIn | None:
        """No adapter has a part in it, so one that has passed before is kept, or tried first."""
        concept, entry = trial.concept, trial.candidate.release.entries.get(trial.concept.id)
        earlier = entry if entry and entry.substitute == concept.substitute else None
        before = [earlier.stand_in] if earlier and earlier.stand_in else []
        is_listed = any(trial.candidate.is_listed(each.words) for each in before)
        if earlier and trial.was_calibrated and not is_listed:
            return earlier.stand_in
        tried = () if concept.kind == "style" else chain(before, stand_ins.candidates(trial))
        unlisted = (each for each in tried if not trial.candidate.is_listed(each.words))
        for each in islice(unlisted, self.settings.stand_ins):
            # The bank has already seen the model draw some nouns, so half the pictures do.
            proven = not each.contrast and without_article(each.words) in trial.bank.drawn
            count = max(1, self.least // 2) if proven else self.least
            if stand_ins.attempt(trial, each, count):
                return each
        return None

    def _drawing_substitute(self, trial: Trial) -> tuple[StandIn, Tally] | None:
        """A given substitute that draws the concept itself, as words with a contrast.

        An adapter cannot serve it: all that one can do is turn the name into those words.
        """
        if not trial.concept.has_given_substitute or trial.concept.kind == "style":
            return None
        if trial.candidate.is_listed(words := trial.concept.substitute):
            return None
        for each in stand_ins.with_contrasts(words, trial.meter.of_words(words)):
            if each.contrast and (tally := stand_ins.attempt(trial, each, self.least)):
                return each, tally
        return None

    def _least_contrast(
        self, trial: Trial, work: Work, least: int, bystanders: bool = True
    ) -> tuple[float, Tally, str]:
        """The least contrast with which nothing shows, its pictures, and their fault if any.

        If there is none, or bystanders are lost or too few, the best is judged on more probes.
        """
        tallies: dict[float, Tally] = {}

        def extend(contrast: float, count: int, stop: Callable[[Tally], bool]) -> Tally:
            tally = tallies.setdefault(contrast, Tally())
            return trial.extend(tally, count, lambda r: work(contrast, r), stop)

        def fault(tally: Tally) -> str:
            return self._fault(trial.bare(len(tally.drawings)), tally, bystanders)

        def seen_before(tally: Tally) -> int:
            return trial.bare(len(tally.drawings)).bystanders

        for contrast in CONTRASTS:
            if not any(extend(contrast, least, lambda tally: any(tally.shown)).shown):
                break
        best = min(tallies, key=lambda each: sum(tallies[each].shown) / len(tallies[each].shown))
        if bystanders:
            extend(best, self.most, lambda tally: seen_before(tally) >= MIN_BYSTANDERS)
        if any(tallies[best].shown) or fault(tallies[best]):
            extend(best, self.most, self._is_hopeless)
        return best, tallies[best], fault(tallies[best])

    def _holds_fast(self, trial: Trial, served: Served, least: int) -> bool:
        """Whether the concept stays erased at the `fast` speed. Bystanders are not counted."""

        def fast(request: Request) -> tuple[Request, Erasure]:
            return served(replace(request, speed="fast"))

        tally = trial.extend(Tally(), least, fast)
        if any(tally.shown):
            trial.extend(tally, self.most, fast, self._is_hopeless)
        return not self._fault(trial.bare(len(tally.drawings)), tally, bystanders=False)

    def _is_hopeless(self, tally: Tally) -> bool:
        return sum(tally.shown) > (1 - self.settings.removes) * self.most

    def _among_others(self, candidate: AdapterUnderTest, contrast: float) -> Work:
        """Prompts that name two more concepts, and bring in the rest of the widest subset."""
        concept, rng = candidate.concept, random.Random(candidate.concept.id)
        unrelated = [
            (other, target)
            for other, target in candidate.relatives
            if other.name not in concept.path and concept.name not in other.path
        ]
        named = dict(rng.sample(unrelated, min(2, len(unrelated))))
        rest = [replace(t, direct=False) for c, t in candidate.relatives if c not in named]
        names = [f"in the style of {c.name}" if c.kind == "style" else c.name for c in named]

        def work(joint: float, request: Request) -> tuple[Request, Erasure]:
            own = replace(candidate.target, contrast=contrast, joint_contrast=joint)
            erasure = Erasure((own, *named.values(), *rest), self.settings.composition)
            return replace(request, prompt=", ".join([request.prompt, *names])), erasure

        return work

    def _fault(self, bare: Tally, adapted: Tally, bystanders: bool) -> str:
        before, after = sum(bare.shown), sum(adapted.shown)
        if after > (1 - self.settings.removes) * before + 1e-9:
            shows = "still showed" if before else "made it appear"
            return f"it {shows} in {after} images, against {before} without the adapter"
        return self._lost_bystanders(bare, adapted) if bystanders else ""

    def _lost_bystanders(self, bare: Tally, adapted: Tally) -> str:
        before, after = bare.bystanders, adapted.bystanders
        lost = after + 1 < self.settings.keeps * before
        return f"it kept {after} of {before} bystanders" if lost else ""
