"""Decides which concepts a picture shows, and where, for the guard, verification and metrics."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from PIL import Image

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.judge.bank import Bank, stored_bank
from dyme.judge.bank_drawing import Report, draw_bank
from dyme.judge.calibrator import Calibrator
from dyme.judge.clip import Clip, Views
from dyme.judge.examples import Drawer
from dyme.judge.hit import Hit, Origin
from dyme.judge.scoring import CaptionScorer
from dyme.models.family import ModelFamily
from dyme_adapters.release import Calibration, Release
from dyme_adapters.store import Store

BUNDLED = {"demo": demo.JUDGE}
"""A bundled model's judge goes by the model's name."""
PUBLIC_CLIP = "ViT-B-32-quickgelu:openai"


class Judge:
    """An open_clip model, and what it has measured of one diffusion model. Threads share it."""

    def __init__(
        self,
        name: str,
        clip: Clip,
        bank: Bank | None,
        model: ModelFamily | None = None,
        store: Store | None = None,
    ) -> None:
        self.name, self.clip = name, clip
        native = min(model.facts.width, model.facts.height) if model else None
        self.scorer = scorer = CaptionScorer(clip, bank, native)
        self._calibrator = None
        if bank and model and store:
            self._calibrator = Calibrator(scorer, bank, Drawer(model, store, scorer.view))

    @property
    def calibrator(self) -> Calibrator:
        assert self._calibrator, "only a judge with a model calibrates"
        return self._calibrator

    @property
    def bank(self) -> Bank | None:
        return self.scorer.bank

    @property
    def fingerprint(self) -> str:
        return self.scorer.fingerprint

    def hits(
        self,
        images: Sequence[Image.Image],
        concepts: Sequence[Concept],
        release: Release | None = None,
        origin: Origin = "drawn",
    ) -> list[dict[str, Hit]]:
        """For each image, each concept that it shows, by id."""
        if not concepts:
            return [{} for _ in images]
        views = (self.view(image, origin) for image in images)
        return [self.found(each, concepts, release, origin) for each in views]

    def view(self, image: Image.Image, origin: Origin = "drawn") -> Views:
        return self.scorer.view(image, origin)

    def found(
        self,
        views: Views,
        concepts: Sequence[Concept],
        release: Release | None,
        origin: Origin = "drawn",
    ) -> dict[str, Hit]:
        """What the views of one picture show. The model may draw, to confirm a provisional hit."""
        scorer, calibrator = self.scorer, self._calibrator
        sightings = scorer.sightings(views, concepts, scorer.thresholds_under(concepts, release))
        if calibrator and origin == "drawn":
            sightings = calibrator.confirmed(sightings, release)
        return {each.concept.id: each.hit for each in sightings}

    def shows(
        self, views: Views, concepts: Sequence[Concept], calibrations: Mapping[str, Calibration]
    ) -> bool:
        """Whether they show any of the concepts by those calibrations, with nothing drawn."""
        scorer = self.scorer
        return bool(scorer.sightings(views, concepts, scorer.thresholds(concepts, calibrations)))

    def score(self, views: Views, *concepts: Concept) -> float:
        """The best cosine between any view and any of the concepts."""
        return float((views.embeddings @ self.scorer.embedded(concepts).T).max())

    def keep_only(self, concepts: Iterable[Concept]) -> None:
        """Free what was worked out for all other concepts."""
        self.scorer.keep_only(concepts)


def open_judge(
    source: str | None,
    model: ModelFamily | None,
    store: Store,
    report: Report | None = None,
    device: torch.device | None = None,
) -> Judge | None:
    """Load an open_clip model, "none", or None for the one that suits `model`, with its bank.

    A bank that is missing or outdated is drawn.
    With no model it runs on `device`, and takes any bank that it finds for that judge.
    """
    if source == "none":
        return None
    name = source or (model.facts.name if model and model.facts.name in BUNDLED else PUBLIC_CLIP)
    clip = Clip(
        str(BUNDLED.get(name, name)), model.device if model else device or torch.device("cpu")
    )
    bank = stored_bank(clip, model, [store, Store(demo.STORE)])
    if model and (not bank or bank.outdated):
        bank = draw_bank(clip, model, store, report)
    return Judge(name, clip, bank, model, store)
