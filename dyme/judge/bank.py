"""What is ordinary, for one model and one judge: nouns, and the model's pictures of some."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from dyme.concepts.nouns import common_nouns
from dyme.judge.clip import Clip
from dyme.models.family import ModelFamily
from dyme_adapters.errors import NotStored
from dyme_adapters.store import Store

FORMAT = 3
CAST = 3
"""The most nouns that one picture is asked for."""
CONVERGED = 20
"""The steps past which a picture changes too little to matter here."""
STRAYS = 2
"""Skip this many best pictures for a caption, as they may show it. The next is its rival."""
RECOGNISED = 1.5
"""The least margin, in logits, by which a noun's own picture must beat its rival picture."""
SHOWN_RANK = 10
"""A view shows a noun that is among this many best for it. Real CLIP then sees 96% of the things
in a small model's pictures, and 1% of those that are not there."""
MIN_DRAWN_SHARE = 1 / 4
"""The least ratio of drawn nouns to pictures at which a bank has enough bystanders to offer."""


@dataclass(frozen=True, eq=False)
class Bank:
    """The judge's embeddings of nouns, and of the views of a picture for each of a few."""

    words: Sequence[str]
    nouns: Tensor  # [word, embedding]
    asked: Tensor  # [picture, CAST]: the places of its words, repeated to fill the row
    views: Tensor  # [picture, view, embedding]
    sides: tuple[float, ...]
    """The scales at which this judge recognises what this model draws."""
    scale: float
    """The judge's logits for one unit of cosine."""
    format: int = FORMAT

    def words_of(self, picture: int) -> list[str]:
        """The nouns that the model was asked for in one picture."""
        return [self.words[word] for word in dict.fromkeys(self.asked[picture].tolist())]

    def scores(self, captions: Tensor) -> Tensor:
        """[picture, caption]: the cosine of each picture's best view."""
        return (self.views @ captions.T).amax(1)

    def levels(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """For each caption, the score of the median picture and that of its rival."""
        ranked = scores.sort(0, descending=True).values
        return ranked[len(ranked) // 2], ranked[min(STRAYS, len(ranked) - 1)]

    @cached_property
    def known(self) -> Tensor:
        """The pictures whose first word scores clearly higher in them than in the others."""
        scores = self.scores(self.nouns[self.asked[:, 0]])
        return (scores.diag() - self.levels(scores)[1] > RECOGNISED / self.scale).nonzero()[:, 0]

    @cached_property
    def typical(self) -> tuple[float, float]:
        """How far above the median picture a known word's rival scores, and its own picture."""
        if not len(self.known):
            return RECOGNISED / self.scale, 5 * RECOGNISED / self.scale
        scores = self.scores(self.nouns[self.asked[:, 0]])
        centre, rival = self.levels(scores)
        rival, own = ((each - centre)[self.known].median() for each in (rival, scores.diag()))
        return float(rival), float(own)

    @cached_property
    def medians(self) -> Tensor:
        """[word]: each noun's score in the median picture."""
        return self.levels(self.scores(self.nouns))[0]

    def shows(self, views: Tensor, captions: Tensor, rank: int = SHOWN_RANK) -> Tensor:
        """[caption]: whether it is among the `rank` best nouns for any of one picture's views.

        Scores are taken from the median picture's, since some words suit all that a model draws.
        """
        nouns = views @ self.nouns.T - self.medians
        least = nouns.topk(min(rank, len(self.words) // 2 + 1)).values[:, -1:]
        margins = views @ captions.T - self.levels(self.scores(captions))[0]
        return (margins >= least.clamp(min=RECOGNISED / self.scale) - 1e-5).any(0)

    @cached_property
    def drawn(self) -> dict[str, int]:
        """Each noun that the model was asked for and the judge then named, with its picture."""
        return {
            self.words[word]: picture
            for picture, cast in enumerate(self.asked)
            for word in cast[self.shows(self.views[picture], self.nouns[cast], rank=1)].tolist()
        }

    @property
    def draws_its_nouns(self) -> bool:
        return len(self.drawn) >= MIN_DRAWN_SHARE * len(self.views)

    @property
    def outdated(self) -> bool:
        """Whether verification needs a new one. Format 2 asked only for the most varied nouns."""
        return self.format == 1 or (self.format == 2 and not self.draws_its_nouns)


def stored_bank(clip: Clip, model: ModelFamily | None, stores: Sequence[Store]) -> Bank | None:
    """A bank that suits the model's sampling, in the newest format. With no model, any model's."""
    for format in range(FORMAT, 0, -1):
        for store in stores:
            for key in sorted(store.bucket.keys("banks")):
                if _suits(key, format, clip, model):
                    with suppress(NotStored, SafetensorError):
                        return _read(store.bucket.get(key), clip, format)
    return None


def store_bank(bank: Bank, clip: Clip, model: ModelFamily, store: Store) -> Bank:
    """Keeps a bank in `store`, and gives it back as every other process will read it."""
    parts = {
        "words": torch.frombuffer(bytearray(" ".join(bank.words), "ascii"), dtype=torch.uint8),
        "nouns": bank.nouns.half(),
        "asked": bank.asked,
        "views": bank.views.half(),
        "sides": torch.tensor(bank.sides, dtype=torch.float32),
    }
    store.bucket.put(_keys(FORMAT, clip, model)[0], data := safetensors.torch.save(parts))
    return _read(data, clip, FORMAT)


def _keys(format: int, clip: Clip, model: ModelFamily) -> list[str]:
    """Fewer steps leave a picture unfinished, and guidance ruins it on a model that wants none."""
    facts = model.facts
    pair = f"banks/{format}-{facts.fingerprint[:16]}-{clip.fingerprint[:16]}"
    guided = "guided" if facts.guidance_scale > 1 else "unguided"
    enough = range(min(facts.steps, CONVERGED), CONVERGED + 1)
    return [*(f"{pair}-{guided}-{steps}.safetensors" for steps in enough), f"{pair}.safetensors"]


def _suits(key: str, format: int, clip: Clip, model: ModelFamily | None) -> bool:
    if model:
        return key in _keys(format, clip, model)
    return key.startswith(f"banks/{format}-") and f"-{clip.fingerprint[:16]}" in key


def _read(data: bytes, clip: Clip, format: int) -> Bank:
    parts = {name: part.to(clip.device) for name, part in safetensors.torch.load(data).items()}
    nouns = parts["nouns"].float()
    if format == 1:  # whole pictures of a seeded sample of the commonest nouns
        images = parts["images"].float()[:, None]
        asked = torch.tensor(random.Random(0).sample(range(len(nouns)), len(images)))[:, None]
        return Bank(common_nouns(), nouns, asked.to(clip.device), images, (1,), clip.scale, 1)
    words, sides = bytes(parts["words"].tolist()).decode().split(), parts["sides"].tolist()
    views = parts["views"].float()
    asked = parts["asked"].view(len(views), -1)  # format 2 has one word for each picture
    return Bank(words, nouns, asked, views, tuple(sides), clip.scale, format)
