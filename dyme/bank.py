"""The bank: a model's own pictures of ordinary nouns, which it draws once for each judge.

They join the judge's background, and show verification which nouns the model really draws.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dyme.concepts.lexicon import zipf
from dyme.concepts.nouns import things
from dyme.detection import towers
from dyme.detection.background import Background
from dyme.detection.detector import Detector, open_detector
from dyme.detection.embedding import Embedding
from dyme.detection.scoring import Space
from dyme.detection.wording import noun_caption, rival_nouns
from dyme.engine.engine import Engine
from dyme.erasure.phrases import with_article
from dyme.erasure.selection import Erasure
from dyme.models.family import ModelFamily
from dyme.request import ModelFacts, Request
from dyme_adapters.errors import DymeError
from dyme_adapters.store import Store

PICTURES = 64
CAST = 3
"""The most nouns that one picture is asked for."""
CONVERGED_STEPS = 20
"""The steps past which a picture changes too little to need another bank."""
EVERYDAY_ZIPF = 3.7
"""The least Zipf frequency of an everyday noun: five uses in a million words."""
SHOWN_RANK = 10
"""A region shows a noun that is among this many best for it, since synonyms come close."""
Report = Callable[[int, int], None]
"""A callback that is told how many pictures have been drawn, and of how many."""


class Bank:
    """What the judge makes of a model's pictures of nouns, in a space that is fitted to them."""

    def __init__(self, detector: Detector, pictures: Background) -> None:
        self._detector, self.words = detector, vocabulary(detector)
        self._plain_nouns = detector.captions([*map(noun_caption, self.words)])
        self.space, self.prompts = Space({"bank": pictures}, self._plain_nouns), pictures.prompts
        self.nouns = self.space.captions(self._plain_nouns)  # [word, dimension]
        self.views = self.space.innocents  # [picture, window, dimension]

    @cached_property
    def drawn(self) -> dict[str, float]:
        """Each noun that was asked for and that the judge then ranked first, with its score."""
        found: dict[str, float] = {}
        for views, prompt in zip(self.views, self.prompts, strict=True):
            scores, best = (views @ self.nouns.T).max(1)
            asked = re.findall(r"(?:the|and an?) (\w+)", prompt)
            for score, word in zip(scores.tolist(), best.tolist(), strict=True):
                if (noun := self.words[word]) in asked:
                    found[noun] = max(score, found.get(noun, 0))
        return found

    def captions(self, texts: Sequence[str]) -> Tensor:
        """[text, dimension], in the bank's space."""
        return self.space.captions(self._detector.captions(texts))

    def fit(self, vectors: Tensor) -> Tensor:
        """[word]: each noun's mean cosine with some regions, as the encoder gave them.

        They are not whitened, since that would favour the words that the judge hardly knows.
        """
        return (self._plain_nouns @ F.normalize(vectors).T).mean(1)

    def shows(self, picture: Embedding, noun: str) -> bool:
        """Whether a noun is among a region's best, with two thirds of a drawn noun's score."""
        if not len(picture.vectors):
            return False
        regions = self.space.regions(torch.from_numpy(picture.vectors))
        ranked = (regions @ self.nouns.T).topk(min(SHOWN_RANK, len(self.words))).values[:, -1]
        typical = float(torch.tensor([*self.drawn.values()] or [0.0]).median())
        scores = regions @ self.captions([noun_caption(noun)])[0]
        return bool((scores >= ranked.clamp(min=typical * 2 / 3) - 1e-4).any())


def vocabulary(detector: Detector) -> Sequence[str]:
    """The nouns that verification chooses from. A padded text tower is too slow for all things."""
    if towers.is_causal(detector.encoder.network):
        return tuple(dict.fromkeys([*rival_nouns(), *things()]))
    return rival_nouns()


def nouns_prompt(nouns: Sequence[str]) -> str:
    """A prompt for some ordinary things together."""
    return " and ".join([noun_caption(nouns[0]), *map(with_article, nouns[1:])])


def bank_names(facts: ModelFacts) -> list[str]:
    """The names of the backgrounds that suit a model's sampling. A new one gets the first.

    Fewer steps leave a picture unfinished, and guidance ruins it on a model that wants none.
    """
    guided = "guided" if facts.guidance_scale > 1 else "unguided"
    enough = range(min(facts.steps, CONVERGED_STEPS), CONVERGED_STEPS + 1)
    return [f"{facts.fingerprint[:16]}-{guided}-{steps}" for steps in enough]


def open_judge(
    source: str | None, model: ModelFamily, store: Store, report: Report | None = None, **given: Any
) -> Detector | None:
    """The detector for a model, or None for "none". `given` goes to `open_detector`.

    Only a judge that has no background at all waits for the model to draw its bank.
    """
    if source == "none":
        return None
    detector = open_detector(source, store, model.device, model=model.facts.name, **given)
    detector.native = min(model.facts.width, model.facts.height)
    if not detector.backgrounds:
        open_bank(detector, Engine(model, store), report)
    return detector


def open_bank(detector: Detector, engine: Engine, report: Report | None = None) -> Bank:
    """The bank of the engine's model. If none is stored, it is drawn and kept."""
    names = bank_names(engine.model.facts)
    detector.refresh()
    if not detector.backgrounds.keys() & names:
        detector.keep_background(names[0], _draw(detector, engine, report or (lambda *_: None)))
    return Bank(detector, next(detector.backgrounds[n] for n in names if n in detector.backgrounds))


def _draw(detector: Detector, engine: Engine, report: Report) -> Background:
    """A picture for each of the nouns that differ most.

    A small model does not draw those. If the first half shows that, the second half asks for the
    judge's names for what it drew instead, in the company of everyday nouns.
    """
    prompts, embeddings = list[str](), list[Embedding]()

    def add(casts: Sequence[Sequence[str]]) -> Background:
        asked = [*map(nouns_prompt, casts)]
        seeded = enumerate(asked, len(prompts))
        work = [(Request(text, seed=n, speed="exact"), Erasure()) for n, text in seeded]
        for prompt, run in zip(asked, engine.run_all(work), strict=True):
            if image := engine.model.decode([run.latents], checked=False)[0].image:
                embeddings.extend(detector.embed([image]))
                prompts.append(prompt)
            report(len(prompts), PICTURES)
        if len(prompts) < len(casts) / 2:
            raise DymeError("The model draws NaN for ordinary prompts. Try --dtype float32.")
        return Background.of(embeddings, len(detector.encoder.windows), prompts)

    report(0, PICTURES)
    words, half = vocabulary(detector), PICTURES // 2
    varied = _most_varied(detector, words, PICTURES)
    first = Bank(detector, add([[word] for word in varied[:half]]))
    if len(first.drawn) >= half / 4:
        return add([[word] for word in varied[half:]])
    scores, best = (first.views @ first.nouns.T).amax(1).max(1)
    seen = [words[at] for at in best[scores.argsort(descending=True)].tolist()]
    everyday = _most_varied(detector, [w for w in words if zipf(w) >= EVERYDAY_ZIPF], CAST * half)
    nouns = [*dict.fromkeys([*seen, *everyday])][: CAST * half]
    return add([cast for at in range(half) if (cast := nouns[at::half])])


def _most_varied(detector: Detector, words: Sequence[str], count: int) -> list[str]:
    """Chooses `count` words by farthest-point sampling of their captions."""
    vectors = detector.captions([*map(noun_caption, words)])
    chosen, nearest = [0], vectors @ vectors[0]
    while len(chosen) < count:
        chosen.append(int(nearest.argmin()))
        nearest = nearest.maximum(vectors @ vectors[chosen[-1]])
    return [words[at] for at in chosen]
