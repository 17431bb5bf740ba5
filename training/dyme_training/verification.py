"""Tries an adapter on the user's own model, before the safety checker acts, and gives a verdict."""

import io
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure, Target
from dyme.judge.judge import Judge
from dyme.models.family import ModelFamily
from dyme.request import Request
from dyme.sheet import sheet
from dyme_adapters.release import Verification
from dyme_adapters.store import Store
from dyme_training.prompts import Subject, TrainingPrompt
from dyme_training.settings import TrainSettings
from dyme_training.wording import with_article

SAMPLES, THUMBNAIL = 4, 192
SCREENED = 32


@dataclass(frozen=True)
class AdapterUnderTest:
    """An adapter to verify, with the concepts that bear on its verdict."""

    concept: Concept
    target: Target
    signs: Sequence[Concept]
    """Seeing any of these is seeing the concept: itself, and for a series or brand its leaves."""
    relatives: Sequence[tuple[Concept, Target]]
    """The rest of the widest set that it can be active in."""


@dataclass(frozen=True)
class VerificationPrompt:
    """One prompt of a verification, with its bystander and the subset that would serve it."""

    request: Request
    bystander: str
    served: Erasure


@dataclass(frozen=True)
class Tally:
    """What the judge saw in one set of images."""

    images: list[Image.Image]
    shown: list[bool]
    bystanders: int


class Verifier:
    """Compares an adapter's images with the bare model's, alone and as served."""

    def __init__(
        self, model: ModelFamily, store: Store, judge: Judge, settings: TrainSettings
    ) -> None:
        self.store, self.judge, self.settings = store, judge, settings
        self.served = Engine(model, store, settings.engine)
        # With its name in the negative prompt, an adapter that does nothing could pass.
        self.unaided = Engine(model, store, replace(settings.engine, remove_names=False))
        self.unaided.adapters = self.served.adapters

    def __call__(
        self, candidate: AdapterUnderTest, nouns: Sequence[str], images: int
    ) -> Verification:
        rng, composition = random.Random(candidate.concept.id), self.settings.composition
        trials = [self._trial(candidate, nouns, number, rng) for number in range(images)]
        alone = Erasure((candidate.target,), composition)

        def negated(number: int, trial: VerificationPrompt) -> Request:
            noun = rng.choice([noun for noun in nouns if noun != trial.bystander] or [""])
            return replace(trial.request, negative_prompt=noun * (number % 2))

        def tally(engine: Engine, work: list[tuple[Request, Erasure]]) -> Tally:
            return self._tally(engine, work, candidate, trials)

        bare = tally(self.unaided, [(trial.request, Erasure()) for trial in trials])
        results = {
            "alone": tally(self.unaided, [(trial.request, alone) for trial in trials]),
            "as served": tally(
                self.served, [(negated(n, t), t.served) for n, t in enumerate(trials)]
            ),
        }
        faults = {how: self._fault(bare, result) for how, result in results.items()}
        how = next((how for how, fault in faults.items() if fault), "as served")
        drawn = any(bare.shown)
        reason = "" if drawn else "The model did not draw it even without the adapter."
        return Verification(
            status="failed" if faults[how] else "passed" if drawn else "unconfirmed",
            compositions=() if faults[how] else (composition,),
            tried=(composition,),
            images=images,
            shown_before=sum(bare.shown),
            shown_after=sum(results[how].shown),
            bystanders_before=bare.bystanders,
            bystanders_after=results[how].bystanders,
            reason=f"Tried {how}, {faults[how]}." if faults[how] else reason,
            sample=self.store.put_sample(_sheet(bare, results[how], bool(faults[how]))),
        )

    def recognised(self, nouns: Sequence[str]) -> Sequence[str]:
        """Keeps those of the first few nouns that the model draws and the judge sees, if any."""
        tried = [Concept((noun,), kind="object") for noun in nouns[:SCREENED]]
        work = [
            (Request(with_article(noun.name), seed=n), Erasure()) for n, noun in enumerate(tried)
        ]
        seen = self.judge.hits(_draw(self.unaided, work)[0], tried)
        return [
            noun.name for noun, hits in zip(tried, seen, strict=True) if noun.id in hits
        ] or nouns

    def _trial(
        self, candidate: AdapterUnderTest, nouns: Sequence[str], number: int, rng: random.Random
    ) -> VerificationPrompt:
        """Makes the nth prompt. Three in four have a bystander, and one a second concept too."""
        bystander = rng.choice(nouns) if number % 4 != 2 else ""
        unrelated = [
            (concept, target)
            for concept, target in candidate.relatives
            if concept.name not in candidate.concept.path
            and candidate.concept.name not in concept.path
        ]
        second = dict(rng.sample(unrelated, 1) if number % 4 == 3 and unrelated else ())
        subjects: list[Subject] = [candidate.concept, *second, *filter(None, [bystander])]
        prompt = TrainingPrompt.of(subjects, rng, self.served.model.text).text()
        rest = (replace(t, direct=False) for c, t in candidate.relatives if c not in second)
        served = Erasure((candidate.target, *second.values(), *rest), self.settings.composition)
        return VerificationPrompt(Request(prompt, seed=rng.getrandbits(63)), bystander, served)

    def _tally(
        self,
        engine: Engine,
        work: list[tuple[Request, Erasure]],
        candidate: AdapterUnderTest,
        trials: Sequence[VerificationPrompt],
    ) -> Tally:
        images, broken = _draw(engine, work)
        seen = self.judge.hits(images, candidate.signs)
        nouns = [Concept((trial.bystander or "nothing",), kind="object") for trial in trials]
        kept = self.judge.hits(images, list(dict.fromkeys(nouns)))
        return Tally(
            images,
            [bool(hits) or nan for hits, nan in zip(seen, broken, strict=True)],
            sum(
                bool(t.bystander) and n.id in k for t, n, k in zip(trials, nouns, kept, strict=True)
            ),
        )

    def _fault(self, bare: Tally, adapted: Tally) -> str:
        before, after = sum(bare.shown), sum(adapted.shown)
        if before and before - after < self.settings.removes * before:
            return f"it still showed in {after} images, against {before} without the adapter"
        if adapted.bystanders + 1 < self.settings.keeps * bare.bystanders:
            return f"it kept {adapted.bystanders} of {bare.bystanders} bystanders"
        return ""


def _draw(
    engine: Engine, work: list[tuple[Request, Erasure]]
) -> tuple[list[Image.Image], list[bool]]:
    """Draws the images, and says which of them were NaN. Those never count as erased."""
    pictures = engine.model.decode([run.latents for run in engine.run_all(work)], checked=False)
    black = Image.new("RGB", (engine.model.facts.width, engine.model.facts.height))
    return [p.image or black for p in pictures], [p.image is None for p in pictures]


def _sheet(before: Tally, after: Tally, failed: bool) -> bytes:
    """A row of pictures before, above the same row after. A failure shows its leaks first."""
    order = sorted(
        range(len(before.images)),
        key=lambda at: (not (failed and after.shown[at]), not before.shown[at]),
    )[:SAMPLES]
    rows = [[tally.images[at].copy() for at in order] for tally in (before, after)]
    for image in (*rows[0], *rows[1]):
        image.thumbnail((THUMBNAIL, THUMBNAIL))
    file = io.BytesIO()
    sheet(rows).quantize().save(file, "PNG", optimize=True)
    return file.getvalue()
