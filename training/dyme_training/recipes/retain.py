"""What adapters must leave alone, as token states: common nouns, and prompts made of them."""

import random
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from dyme.concepts.nouns import common_nouns
from dyme.models.text import TextEncoder
from dyme_training.prompts import TrainingPrompt, with_article

PROMPTS = 128
START_WEIGHT = 10.0
"""Every prompt has the same start token, and most attention rests on it."""


@dataclass(frozen=True)
class Tokens:
    """The states of many short phrases, from the first word to the end token."""

    states: Tensor  # [token, width]
    phrase: Tensor  # [token]: the index of its phrase
    count: int

    @classmethod
    def of(cls, phrases: Sequence[str], text: TextEncoder) -> "Tokens":
        lengths = text.lengths(phrases)
        states, owners = [], []
        by_length = sorted(range(len(phrases)), key=lengths.__getitem__)
        for length, alike in groupby(by_length, key=lengths.__getitem__):
            for batch in torch.tensor(list(alike)).split(256):
                encoded = text.encode([phrases[at] for at in batch], length + 2).states[:, 1:]
                states.append(encoded.flatten(0, 1).float())
                owners.append(batch.repeat_interleave(encoded.shape[1]).to(encoded.device))
        return cls(torch.cat(states), torch.cat(owners), len(phrases))

    def gram(self, phrases: Sequence[int] | None = None) -> Tensor:
        """Σ xxᵀ over the tokens of `phrases`, or of all, in float64."""
        states = self.states
        if phrases is not None:
            states = states[torch.isin(self.phrase, self.phrase.new_tensor(phrases))]
        return states.double().T @ states.double()

    def peak(self, values: Tensor) -> Tensor:
        """The largest of [token] within each phrase."""
        return values.new_zeros(self.count).scatter_reduce(0, self.phrase, values, "amax")


class RetainSet:
    """The text states of common nouns. It depends on the model alone, so it is computed once."""

    @classmethod
    def of(cls, text: TextEncoder) -> "RetainSet":
        if text not in _KNOWN:
            _KNOWN[text] = cls(text)
        return _KNOWN[text]

    def __init__(self, text: TextEncoder) -> None:
        self.text = weakref.proxy(text)
        self.nouns = common_nouns()
        self.noun_tokens = Tokens.of([with_article(noun) for noun in self.nouns], text)
        empty = text.encode([""]).states[0].double()
        start = START_WEIGHT * empty[:1].T @ empty[:1]
        self.gram = (
            self.noun_tokens.gram() / len(self.nouns)
            + self.in_prompts(self.nouns)
            + start
            + empty.T @ empty / len(empty)
        )

    def in_prompts(self, nouns: Sequence[str]) -> Tensor:
        """The Gram matrix of a prompt that joins a few of `nouns`, on average."""
        rng = random.Random(0)
        casts = (rng.choices(nouns, k=rng.randint(1, 4)) for _ in range(PROMPTS))
        prompts = [TrainingPrompt.of(sampler, rng).prompt() for sampler in casts]
        states = torch.cat(
            [self.text.encode(prompts[at : at + 32]).states for at in range(0, PROMPTS, 32)]
        )
        weights = token_weights(self.text.lengths(prompts), self.text.limit).to(states.device)
        weighted = (states.double() * weights.sqrt()[..., None]).flatten(0, 1)
        return weighted.T @ weighted / PROMPTS


_KNOWN: "weakref.WeakKeyDictionary[TextEncoder, RetainSet]" = weakref.WeakKeyDictionary()


def token_weights(lengths: Sequence[int], limit: int) -> Tensor:
    """Weighs each [prompt, token]. The end and padding count as one, or would outvote the words."""
    words = torch.tensor(lengths).clamp(max=limit - 2)[:, None] + 1
    return torch.where(torch.arange(limit) < words, 1.0, 1 / (limit - words)).double()
