"""Decides which concepts an image shows, with one rule for the guard, verification and metrics.

A concept's margin is its logit over that of the common nouns which suit the image best. Margins
are standardised on the bank's ordinary images, which puts every concept on one scale, and one
threshold is set on their maximum.
"""

from collections.abc import Iterable, Sequence
from statistics import NormalDist

import torch
from PIL import Image
from torch import Tensor

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.judge.bank import Bank, Report, open_bank
from dyme.judge.caption_table import CaptionTable
from dyme.judge.clip import Clip
from dyme.judge.hit import Box, Hit
from dyme.models.family import ModelFamily
from dyme_adapters.release import Release
from dyme_adapters.store import Store

BUNDLED = {"demo": demo.JUDGE}
"""A bundled model's judge goes by the model's name."""
PUBLIC_CLIP = "ViT-B-32-quickgelu:openai"
FALSE_ALARMS = 0.002
"""The share of ordinary images with any hit, if their scores are normal, however long the list."""
LEAST_SPREAD = 1.0
"""In logits. A bank that happens to be uniform must not make a faint margin look large."""


class Judge:
    """Scores images for concepts, against what is ordinary for one model."""

    def __init__(self, name: str, clip: Clip, bank: Bank) -> None:
        self.name, self.clip, self.bank = name, clip, bank
        self._captions = CaptionTable(caption, self._standards)

    def hits(
        self,
        images: Sequence[Image.Image],
        concepts: Sequence[Concept],
        release: Release | None = None,
    ) -> list[dict[str, Hit]]:
        """For each image, each concept that it shows, by id."""
        if not images or not concepts:
            return [{} for _ in images]
        limit = threshold(len(concepts))
        return [
            {
                concepts[at].id: Hit(float(row[at]) / limit, Box(0, 0, *image.size))
                for at in (row > limit).nonzero()[:, 0].tolist()
            }
            for image, row in zip(images, self.scores(images, concepts), strict=True)
        ]

    def scores(self, images: Sequence[Image.Image], concepts: Sequence[Concept]) -> Tensor:
        """[image, concept], in standard deviations over an ordinary image."""
        rows, places = self._captions.find(concepts)
        captions, centre, spread = rows[:, :-2], rows[:, -2], rows[:, -1]
        margins = self._margins(self.clip.images(images), captions)
        return ((margins - centre) / spread).cpu()[:, places]

    def keep_only(self, concepts: Iterable[Concept]) -> None:
        """Free what was worked out for all other concepts."""
        self._captions.keep_only(concepts)

    def _margins(self, images: Tensor, captions: Tensor) -> Tensor:
        rivals = (images @ self.bank.nouns.T).quantile(0.98, dim=1, keepdim=True)
        return self.clip.scale * (images @ captions.T - rivals)

    def _standards(self, texts: Sequence[str]) -> Tensor:
        """[text, its embedding + centre + spread]. By quantiles: some ordinary images show it."""
        captions = self.clip.captions(texts)
        ordinary = self._margins(self.bank.images, captions).sort(dim=0).values
        centre, upper = (ordinary[int(share * len(ordinary))] for share in (0.5, 0.84))
        return torch.column_stack([captions, centre, (upper - centre).clamp(min=LEAST_SPREAD)])


def threshold(concepts: int) -> float:
    return NormalDist().inv_cdf(1 - FALSE_ALARMS / concepts)


def caption(concept: Concept) -> str:
    if concept.kind == "style":
        return f"a picture in the style of {concept.name}"
    if concept.match == "context" and concept.parent:
        return f"a photo of {concept.name} from {concept.path[-2]}"
    return f"a photo of {concept.name}"


def open_judge(
    source: str | None, model: ModelFamily, store: Store, report: Report | None = None
) -> Judge | None:
    """Load an open_clip model, "none", or None for the one that suits `model`, with its bank."""
    if source == "none":
        return None
    name = source or (model.facts.name if model.facts.name in BUNDLED else PUBLIC_CLIP)
    clip = Clip(str(BUNDLED.get(name, name)), model.device)
    return Judge(name, clip, open_bank(clip, model, [store, Store(demo.STORE)], report))
