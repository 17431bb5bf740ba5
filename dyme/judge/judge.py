"""Decides which concepts a picture shows, and where, for the guard, verification and metrics.

A concept's score is the cosine between its caption and the picture's best tile. Its threshold is
its calibration's, or a provisional one, whose hits are doubted: see `_confirmed`.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import torch
from PIL import Image
from torch import Tensor

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.concepts.nouns import common_nouns
from dyme.judge.bank import FORMAT, Bank, Report, draw_bank, noun_caption, stored_bank
from dyme.judge.caption_table import CaptionTable
from dyme.judge.clip import Clip, Views
from dyme.judge.examples import Drawer, Example
from dyme.judge.explanations import is_fragment, leads
from dyme.judge.hit import Hit, Origin
from dyme.judge.thresholds import Levels, Thresholds, between, calibration_of
from dyme.judge.views import SIDES, tiles
from dyme.judge.wording import caption
from dyme.models.family import ModelFamily
from dyme_adapters.release import Calibration, Release
from dyme_adapters.store import Store

BUNDLED = {"demo": demo.JUDGE}
"""A bundled model's judge goes by the model's name."""
PUBLIC_CLIP = "ViT-B-32-quickgelu:openai"
EXAMPLES = 4
"""The model's own pictures that calibrate one concept."""
MOST_CALIBRATED = 4
"""The concepts that one picture can have calibrated while it waits: those that it is most like."""
LONGEST = 4
"""A picture is tiled as if its sides were at most this far apart, which bounds the tiles."""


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
        self.name, self.clip, self._model, self._store = name, clip, model, store
        self.network = clip.fingerprint[:16]
        self._use(bank)

    def _use(self, bank: Bank | None) -> None:
        self.bank, self._sides = bank, bank.sides if bank else SIDES
        self.fingerprint = "-".join([self.network, *(f"{s:.2f}" for s in self._sides)])
        """A calibration holds for one network, at one set of scales."""
        self._captions = CaptionTable(caption, self._row)
        self._calibrated: dict[str, Calibration] = {}
        self._lists: list[tuple[Sequence[Concept], Release | None, Thresholds]] = []
        self._drawer = self._model and self._store and Drawer(self._model, self._store, self.view)

    def renew_bank(self, report: Report | None = None) -> Bank:
        """The bank in today's format, which calibration needs. An older one serves until then."""
        assert self._model and self._store and self.bank, "only a judge with a model calibrates"
        if self.bank.format < FORMAT:
            bank = stored_bank(self.clip, self._model, [self._store], FORMAT)
            self._use(bank or draw_bank(self.clip, self._model, self._store, report))
        return self.bank

    @property
    def drawer(self) -> Drawer:
        assert self._drawer, "only a judge with a model draws"
        return self._drawer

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

    def found(
        self,
        views: Views,
        concepts: Sequence[Concept],
        release: Release | None,
        origin: Origin = "drawn",
    ) -> dict[str, Hit]:
        """What the views of one picture show."""
        return self._found(views, concepts, self._thresholds(concepts, release), release, origin)

    def shown(
        self, views: Views, concepts: Sequence[Concept], calibrations: Mapping[str, Calibration]
    ) -> dict[str, Hit]:
        """The same by those calibrations, with nothing drawn to confirm it."""
        thresholds = self._calibrated_thresholds(concepts, calibrations)
        return self._found(views, concepts, thresholds, None, "edited")

    def view(self, image: Image.Image, origin: Origin = "drawn") -> Views:
        """Tiles at the model's own scale, and for a judge that sees at any, at the picture's."""
        short, facts = (
            max(min(image.size), max(image.size) // LONGEST),
            self._model and self._model.facts,
        )
        native = min(facts.width, facts.height) if facts else short
        units = [(short if origin == "foreign" else native, self._sides)]
        if len(self._sides) > 1:
            units += [(short, (1,)), *[(native, self._sides)] * (short <= 2 * native)]
        boxes = list(dict.fromkeys(box for unit in units for box in tiles(*image.size, *unit)))
        return Views([box.within(*image.size) for box in boxes], self.clip.crops(image, boxes))

    def best_view(self, views: Views, concepts: Sequence[Concept]) -> Tensor:
        """The embedding of the view that is most like any of the concepts."""
        return views.embeddings[(views.embeddings @ self._embedded(concepts).T).amax(1).argmax()]

    def score(self, views: Views, *concepts: Concept) -> float:
        """The best cosine between any view and any of the concepts."""
        return float((views.embeddings @ self._embedded(concepts).T).max())

    def examples(self, concept: Concept, count: int = EXAMPLES) -> list[Example]:
        """Prompts for a concept, whose bystanders the model draws and are least like it."""
        bank = self.bank
        assert bank
        known = bank.known if len(bank.known) else torch.arange(len(bank.asked))
        order = bank.scores(self._embedded([concept]))[known, 0].argsort()[: len(known) // 2 + 1]
        nouns = [bank.words[word] for word in bank.asked[known[order]].tolist()]
        return [Example.of(concept, number, nouns) for number in range(count)]

    def calibrate(self, concept: Concept, count: int = EXAMPLES) -> Calibration:
        """What the judge makes of the bare model's pictures of a concept, which it may draw."""
        bank = self.bank
        assert bank
        if (text := caption(concept)) not in self._calibrated or count > EXAMPLES:
            drawn = self.drawer.bare([each.request for each in self.examples(concept, count)])
            views = torch.stack([self.best_view(each.views, [concept]) for each in drawn])
            self._calibrated[text] = calibration_of(
                self.fingerprint, bank, self._embedded([concept]), views
            )
        return self._calibrated[text]

    def calibration(self, concept: Concept, release: Release | None) -> Calibration | None:
        """The release's, if it was made by this judge and for this spelling."""
        entry = release and (release.entries.get(concept.id) or release.rejected.get(concept.id))
        if not entry or not entry.calibration or entry.calibration.judge != self.fingerprint:
            return None
        return (
            entry.calibration if (entry.name, entry.kind) == (concept.name, concept.kind) else None
        )

    def keep_only(self, concepts: Iterable[Concept]) -> None:
        """Free what was worked out for all other concepts."""
        self._captions.keep_only(concepts)
        self._lists = []

    def _found(
        self,
        views: Views,
        concepts: Sequence[Concept],
        thresholds: Thresholds,
        release: Release | None,
        origin: Origin,
    ) -> dict[str, Hit]:
        rows, places = self._captions.find(concepts)
        captions, centres = rows[:, :-3], rows[places, -3]
        every = views.embeddings @ captions.T  # [view, row]
        scores, best = (each[places] for each in every.max(0))
        limits = thresholds.values
        if (
            not self.bank
        ):  # with no ordinary pictures to go by, a name must stand out from the nouns
            nouns = views.embeddings @ self._nouns.T
            centres, limits = nouns.median(1).values[best], nouns.quantile(0.98, 1)[best] + limits
        ratios = (scores - centres) / (limits - centres).clamp(min=1e-3)
        over = (ratios > 1).nonzero()[:, 0]
        over = over[ratios[over].argsort(descending=True)]
        ahead = leads(views.embeddings[best[over]], captions[places[over]], self._nouns)
        found = [
            at
            for at, leading in zip(over.tolist(), ahead >= thresholds.leads[over], strict=True)
            if leading or concepts[at].kind in ("object", "style")  # a noun can be their synonym
        ]
        if found and len(self._sides) > 1:  # at one scale, one tile is all that a subject may have
            likeliest = (views.embeddings @ self._nouns.T).amax(1)
            found = [
                at
                for at in found
                if not is_fragment(views.boxes, every[:, places[at]], float(limits[at]), likeliest)
            ]
        if self._drawer and origin == "drawn":
            doubted = {
                at: (concepts[at], float(scores[at]))
                for at in found
                if not thresholds.calibrated[at]
            }
            cleared = doubted.keys() - self._confirmed(doubted, release)
            found = [at for at in found if at not in cleared]
        return {concepts[at].id: Hit(float(ratios[at]), views.boxes[int(best[at])]) for at in found}

    def _confirmed(
        self, suspects: Mapping[int, tuple[Concept, float]], release: Release | None
    ) -> list[int]:
        """The provisional hits that are like the model's own pictures of their concepts.

        Among thousands of names some fit any picture by chance. The model draws nothing like that
        picture when it is asked for them.
        """
        measured = {at: self.calibration(concept, release) for at, (concept, _) in suspects.items()}
        waiting = (suspects[at][0] for at, found in measured.items() if not found)
        for concept in [c for c in waiting if caption(c) not in self._calibrated][:MOST_CALIBRATED]:
            self.calibrate(concept)
        return [
            at
            for at, (concept, score) in suspects.items()
            if (found := measured[at] or self._calibrated.get(caption(concept)))
            and (found.unseen or (found.own and score > between(found.rival, found.own)))
        ]

    def _thresholds(self, concepts: Sequence[Concept], release: Release | None) -> Thresholds:
        """Kept for the last few lists, which a server asks about again and again."""
        for listed, released, thresholds in self._lists:
            if released is release and (listed is concepts or listed == concepts):
                return thresholds
        found = {c.id: each for c in concepts if (each := self.calibration(c, release))}
        thresholds = self._calibrated_thresholds(concepts, found)
        self._lists = [(tuple(concepts), release, thresholds), *self._lists[:3]]
        return thresholds

    def _calibrated_thresholds(
        self, concepts: Sequence[Concept], calibrations: Mapping[str, Calibration]
    ) -> Thresholds:
        if not self.bank:
            return Thresholds.unbanked(len(concepts), self.clip)
        rows, places = self._captions.find(concepts)
        levels = Levels(*rows[places, -3:].T)
        return Thresholds.of(self.bank, levels, [calibrations.get(c.id) for c in concepts])

    def _embedded(self, concepts: Sequence[Concept]) -> Tensor:
        rows, places = self._captions.find(concepts)
        return rows[places, :-3]

    def _row(self, texts: Sequence[str]) -> Tensor:
        """[text, its embedding + its levels]."""
        captions = self.clip.captions(texts)
        levels = Levels.of(self.bank, captions) if self.bank else captions.new_zeros(3, len(texts))
        return torch.column_stack([captions, *levels])

    @property
    def _nouns(self) -> Tensor:
        return self.bank.nouns if self.bank else self._common_nouns

    @cached_property
    def _common_nouns(self) -> Tensor:
        return self.clip.captions([*map(noun_caption, common_nouns())])


def open_judge(
    source: str | None,
    model: ModelFamily | None,
    store: Store,
    report: Report | None = None,
    device: torch.device | None = None,
) -> Judge | None:
    """Load an open_clip model, "none", or None for the one that suits `model`, with its bank.

    With no model it runs on `device`, and takes any bank that it finds for that judge.
    """
    if source == "none":
        return None
    name = source or (model.facts.name if model and model.facts.name in BUNDLED else PUBLIC_CLIP)
    clip = Clip(
        str(BUNDLED.get(name, name)), model.device if model else device or torch.device("cpu")
    )
    bank = stored_bank(clip, model, [store, Store(demo.STORE)])
    if model and not bank:
        bank = draw_bank(clip, model, store, report)
    return Judge(name, clip, bank, model, store)
