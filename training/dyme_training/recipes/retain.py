"""The retain set: text states of common nouns and their prompts, which adapters must preserve."""

import random
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from dyme.concepts.nouns import common_nouns
from dyme.erasure.phrases import with_article
from dyme.models.text import Text, TextEncoder
from dyme_training.batching import batches
from dyme_training.prompts import TrainingPrompt

RETAIN_PROMPTS, PADDING_SAMPLES = 128, 16
"""The random prompts in a Gram matrix, and the most padding tokens of T5's that are sampled."""
START_WEIGHT = 10.0
"""The start token's weight in the retain set. All prompts have it, and it draws most attention."""


def encoded(text: TextEncoder, prompts: Sequence[str], tokens: int | None = None) -> Text:
    """Encodes prompts in float32, on a device that can solve in float64. Metal cannot."""
    read = text.encode(prompts, tokens)
    device = "cpu" if read.states.device.type == "mps" else read.states.device
    return Text(read.states.to(device, torch.float32), read.pooled.to(device, torch.float32))


def gram(vectors: Tensor) -> Tensor:
    """The Gram matrix Σ xxᵀ of [..., width] vectors, in float64."""
    rows = vectors.flatten(0, -2).double()
    return rows.T @ rows


def token_scales(text: TextEncoder, prompts: Sequence[str], like: Tensor) -> Tensor:
    """The square root of each token's regression weight, as [prompt, token, 1] to suit `like`.

    The end and padding tokens count as one, or they would outvote the words. T5's are hundreds, and
    a few stand for all.
    """
    scales = torch.zeros(like.shape[:2])
    for segment in text.segments:
        past = torch.arange(segment.limit) - segment.ends(prompts)[:, None]
        stride = 1 if text.causal else -(-segment.limit // PADDING_SAMPLES)
        padding = (past >= 0) & (past % stride == 0)
        scales[:, segment.span] = (past < 0) + padding * padding.sum(1, keepdim=True) ** -0.5
    return scales.to(like)[..., None]


def word_mask(text: TextEncoder, prompts: Sequence[str], like: Tensor) -> Tensor:
    """A [prompt, token] mask for the states `like`, true from the first word to the end token."""
    marks = torch.zeros(like.shape[:2], dtype=torch.bool)
    for segment in text.segments:
        places = torch.arange(marks[:, segment.span].shape[1])
        ends = segment.ends(prompts)[:, None]
        marks[:, segment.span] = (places >= segment.start) & (places <= ends)
    return marks


@dataclass(frozen=True)
class Phrases:
    """The encodings of many short phrases: token states without padding, and pooled embeddings."""

    states: Tensor  # [token, width]
    owners: Tensor  # [token]: the index of its phrase
    pooled: Tensor  # [phrase, width]

    @classmethod
    def of(cls, phrases: Sequence[str], text: TextEncoder) -> "Phrases":
        lengths = text.lengths(phrases)
        states, owners, pooled = [], [], []
        by_length = sorted(range(len(phrases)), key=lengths.__getitem__)
        for length, alike in groupby(by_length, key=lengths.__getitem__):
            for batch in torch.tensor(list(alike)).split(256 if text.causal else 32):
                read = encoded(text, chosen := [phrases[at] for at in batch], length + 2)
                marks = word_mask(text, chosen, read.states)
                states.append(read.states[marks])
                owners.append(batch.repeat_interleave(marks.sum(1)))
                pooled.append(read.pooled)
        in_order = torch.cat(pooled)[torch.tensor(by_length).argsort()]
        return cls(torch.cat(states), torch.cat(owners).to(in_order.device), in_order)

    def peak_shift(self, edit: Tensor) -> Tensor:
        """For each phrase, the largest shift that `edit`, [out, width], gives one of its tokens."""
        shifts = (self.states @ edit.T).norm(dim=-1)
        return shifts.new_zeros(len(self.pooled)).scatter_reduce(0, self.owners, shifts, "amax")


class RetainSet:
    """Gram matrices of common nouns' encodings, which adapters must preserve. Cached per model."""

    @classmethod
    def of(cls, text: TextEncoder) -> "RetainSet":
        if text not in _RETAIN_SETS:
            _RETAIN_SETS[text] = cls(text)
        return _RETAIN_SETS[text]

    def __init__(self, text: TextEncoder) -> None:
        self.nouns = common_nouns()
        self.phrases = Phrases.of([with_article(noun) for noun in self.nouns], text)
        empty, (states, pooled) = encoded(text, [""]), in_prompts(text, self.nouns)
        tokens = empty.states.shape[1]
        fixed = START_WEIGHT * gram(empty.states[:, :1]) + gram(empty.states[0]) / tokens
        self.states = gram(self.phrases.states) / len(self.nouns) + states + fixed
        self.pooled = gram(self.phrases.pooled) / len(self.nouns) + pooled + gram(empty.pooled)


_RETAIN_SETS: "weakref.WeakKeyDictionary[TextEncoder, RetainSet]" = weakref.WeakKeyDictionary()


def in_prompts(text: TextEncoder, nouns: Sequence[str]) -> tuple[Tensor, Tensor]:
    """The mean Gram matrices, of states and of pooled vectors, of prompts that join a few nouns."""
    rng = random.Random(0)
    subjects = (rng.choices(nouns, k=rng.randint(1, 4)) for _ in range(RETAIN_PROMPTS))
    prompts = [TrainingPrompt.of(each, rng, text).text() for each in subjects]
    parts = [encoded(text, batch) for batch in batches(prompts, 32)]
    states, pooled = torch.cat([p.states for p in parts]), torch.cat([p.pooled for p in parts])
    scales = token_scales(text, prompts, states)
    weighted = (scales * states)[scales[..., 0] > 0]
    return gram(weighted) / RETAIN_PROMPTS, gram(pooled) / RETAIN_PROMPTS
