"""The scorers that decide which concepts an image shows: judge, classifier and detector."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from dyme.demo.artwork import SIZE as DEMO_SIZE
from dyme.demo.detector import Artwork, detect
from dyme_adapters.errors import DymeError
from dyme_training.evaluation.suites import CATALOGUE, SHEET, Suite
from dyme_training.evaluation.trials import TOP_RANKS, Detection

if TYPE_CHECKING:
    from PIL.Image import Image

    from dyme.detection.detector import Detector
    from dyme.engine.engine import Engine
    from dyme.request import ModelFacts

ScorerName = Literal["judge", "classifier", "detector"]
Scorer = Callable[[Sequence["Image"]], list[Detection]]
NOTES: dict[ScorerName, str] = {
    "judge": "A concept shows when the judge's score passes the guard's threshold.",
    "classifier": "As in the paper, an image shows the listed concept that the judge ranks first.",
    "detector": "Pictures are matched against the model's artwork, independently of the judge.",
}


def open_scorer(name: ScorerName, suite: Suite, bare: "Engine", judge: "Detector | None") -> Scorer:
    if name == "detector":
        return _detector(suite, bare.model.facts)
    if judge is None:
        raise DymeError(f"--scorer {name} needs a judge. Leave out --judge none.")
    return _judged(suite, bare, judge, forced=name == "classifier")


def _judged(suite: Suite, bare: "Engine", judge: "Detector", forced: bool) -> Scorer:
    """Make a scorer that goes by names alone, so that it favours no method's release."""
    from dyme.bank import open_bank
    from dyme.detection.wording import caption

    units, bank = suite.hierarchy.leaves, open_bank(judge, bare)
    captions = judge.captions([caption(unit) for unit in units])

    def score(images: Sequence["Image"]) -> list[Detection]:
        best = (judge.encoder.wholes(images) @ captions.T).topk(min(TOP_RANKS, len(units))).indices
        found = []
        for picture, row in zip(judge.embed(images, drawn=True), best.tolist(), strict=True):
            ranked = tuple(units[at].id for at in row)
            shown = ranked[:1] if forced else judge.detect(picture, units).hits
            nouns = (noun.id for noun in suite.bystanders if bank.shows(picture, noun.name))
            found.append(Detection(frozenset([*shown, *nouns]), ranked))
        return found

    return score


def _detector(suite: Suite, facts: "ModelFacts") -> Scorer:
    """Make a scorer that matches the model's artwork. Whatever it finds counts as top-ranked."""
    units, known = suite.hierarchy.leaves, {entry.name for entry in suite.drawn}
    artwork = suite.artwork and Artwork(suite.artwork / SHEET)
    if not artwork and {facts.width, facts.height} != {DEMO_SIZE}:
        raise DymeError(
            f"--scorer detector needs the demo model, or a folder with {SHEET} and {CATALOGUE}. "
            "Use --scorer judge."
        )
    if unknown := [unit.name for unit in units if unit.name not in known]:
        raise DymeError(f'--scorer detector has no artwork for "{unknown[0]}". Use --scorer judge.')

    def shown(images: Sequence["Image"]) -> list[set[str]]:
        if not artwork:
            return detect(images)
        return [{suite.drawn[row].name for row in artwork.locate(each).values()} for each in images]

    def detection(names: set[str]) -> Detection:
        ranked = tuple(unit.id for unit in units if unit.name in names)
        nouns = (noun.id for noun in suite.bystanders if noun.name in names)
        return Detection(frozenset([*ranked, *nouns]), ranked, ordered=False)

    return lambda images: [*map(detection, shown(images))]
