"""Three ways to say what an image shows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from dyme.evaluation.suites import Suite
from dyme.evaluation.trials import TOP, Sighting
from dyme_adapters.errors import DymeError

if TYPE_CHECKING:
    from PIL.Image import Image

    from dyme.judge.judge import Judge
    from dyme.request import ModelFacts

ScorerName = Literal["judge", "classifier", "detector"]
Scorer = Callable[[Sequence["Image"]], list[Sighting]]
NOTES: dict[ScorerName, str] = {
    "judge": "A concept shows when the judge's score passes the guard's threshold.",
    "classifier": "As in the paper, an image shows the listed concept that the judge ranks first.",
    "detector": "Pictures are matched against the demo's artwork, independently of the judge.",
}


def open_scorer(
    name: ScorerName, suite: Suite, facts: "ModelFacts", judge: "Judge | None"
) -> Scorer:
    if name == "detector":
        return _detector(suite, facts)
    if judge is None:
        raise DymeError(f"--scorer {name} needs a judge. Leave out --judge none.")
    return _judged(suite, judge, forced=name == "classifier")


def _judged(suite: Suite, judge: "Judge", forced: bool) -> Scorer:
    from dyme.judge.judge import caption

    units = suite.hierarchy.leaves
    captions = judge.clip.captions([caption(unit) for unit in units])
    looked_for = suite.bystanders if forced else (*units, *suite.bystanders)

    def score(images: Sequence["Image"]) -> list[Sighting]:
        best = (judge.clip.images(images) @ captions.T).topk(min(TOP, len(units))).indices
        ranks = [tuple(units[at].id for at in row) for row in best.tolist()]
        return [
            Sighting(frozenset([*hits, *ranked[:forced]]), ranked)
            for hits, ranked in zip(judge.hits(images, looked_for), ranks, strict=True)
        ]

    return score


def _detector(suite: Suite, facts: "ModelFacts") -> Scorer:
    """It has no ranks, so the listed concepts that it finds stand for the top ones."""
    from dyme.demo import artwork, catalogue
    from dyme.demo.detector import detect

    units, known = suite.hierarchy.leaves, {entry.name for entry in catalogue.entries()}
    if {facts.width, facts.height} != {artwork.SIZE} or any(u.name not in known for u in units):
        raise DymeError(
            "--scorer detector knows only the demo model's pictures of the demo's concepts. "
            "Use --scorer judge."
        )

    def sighting(names: set[str]) -> Sighting:
        ranked = tuple(unit.id for unit in units if unit.name in names)
        nouns = (noun.id for noun in suite.bystanders if noun.name in names)
        return Sighting(frozenset([*ranked, *nouns]), ranked, ordered=False)

    return lambda images: [*map(sighting, detect(images))]
