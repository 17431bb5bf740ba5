"""The training sets of AC, FMN, SalUn and MACE: captioned pictures that the bare model draws."""

import random
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from itertools import cycle, islice, product
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models.family import ModelFamily
from dyme.models.lora import Lora
from dyme.models.text import Text
from dyme.request import Request
from dyme_training.evaluation.baselines.context import BaselineContext, phrases
from dyme_training.evaluation.baselines.tuning import Pictured


class Caption(NamedTuple):
    """A prompt template, the words that fill it, and the words that a method maps them to."""

    template: str
    words: str
    anchor: str = ""

    @property
    def prompt(self) -> str:
        return self.template.format(self.words)

    def swapped(self) -> "Caption":
        return Caption(self.template, self.anchor, self.words)


def captions(concept: Concept, settings: Pictured, anchor: str = "") -> list[Caption]:
    """The captions of a concept's pictures: each phrase in each template, at least once."""
    every = [Caption(t, words, anchor) for t, words in product(settings.prompts, phrases(concept))]
    return [*islice(cycle(every), max(settings.pictures, len(every)))]


def anchor_of(concept: Concept, default: str | None) -> str:
    """A concept's substitute in the list, or else `default`, or else its kind, such as "object"."""
    if concept.has_given_substitute:
        return concept.substitute
    return concept.kind if default is None else default


class Batch(NamedTuple):
    """Noised training pictures. `target` is the denoiser's right output for them."""

    captions: list[Caption]
    latents: Tensor  # [row, channel, y, x]
    times: Tensor  # [row]
    target: Tensor  # [row, channel, y, x]


class Examples:
    """One picture for each caption, from which noised batches are sampled."""

    def __init__(self, context: BaselineContext, captions: Sequence[Caption]) -> None:
        context.report(f"drawing {len(captions)} training pictures")
        self.model, self.captions = context.float32, captions
        self._rng = random.Random(f"{context.seed} {captions[0]}")
        self._read = cache(self.model.text.read)
        engine, facts = Engine(self.model, context.store), self.model.facts
        requests = (Request(each.prompt, seed=self._rng.getrandbits(31)) for each in captions)
        drawn = engine.run_all((facts.completed(request), Erasure()) for request in requests)
        self.clean = torch.cat([sequence.latents for sequence in drawn])

    def batch(self, size: int) -> Batch:
        """Sample pictures and timesteps uniformly."""
        rows = self._rng.choices(range(len(self.captions)), k=size)
        return self.noised(rows, self.model.times(torch.tensor([self._rng.random() for _ in rows])))

    def noised(self, rows: list[int], times: Tensor) -> Batch:
        generator = torch.Generator().manual_seed(self._rng.getrandbits(63))
        clean, (signal, sigma) = self.clean[rows], self.model.mix(times)
        noise = torch.randn(clean.shape, generator=generator).to(clean)
        velocity = signal * noise - sigma * clean
        targets = {"epsilon": noise, "sample": clean, "v_prediction": velocity}
        target = targets[self.model.schedulers.own.config.prediction_type]
        return Batch(
            [self.captions[r] for r in rows], signal * clean + sigma * noise, times, target
        )

    def text(self, captions: Sequence[Caption]) -> Text:
        read = [self._read(caption.prompt) for caption in captions]
        return Text(torch.cat([t.states for t in read]), torch.cat([t.pooled for t in read]))

    def predict(self, model: ModelFamily, batch: Batch, *, swapped: bool = False) -> Tensor:
        """Denoise a batch under its captions, or under them with words and anchor swapped."""
        text = self.text([each.swapped() if swapped else each for each in batch.captions])
        return model.predict(batch.latents, batch.times, model.condition(text, {}))

    def attention(self, model: ModelFamily, batch: Batch, lora: Lora, ends: bool) -> list[Tensor]:
        """Each cross-attention block's [row, head, position, token] maps, for the captions' words.

        Other tokens' maps are zero. `ends` counts the end token and the padding among the words.
        """
        rows, outputs = model.condition(self.text(batch.captions), lora), {}
        blocks: list[Any] = [rows.denoiser.get_submodule(path) for path in model.cross_attention]
        with ExitStack() as hooks:
            for layer in (layer for block in blocks for layer in (block.to_q, block.to_k)):
                hook = layer.register_forward_hook(lambda own, _, out: outputs.update({own: out}))
                hooks.enter_context(hook)
            model.predict(batch.latents, batch.times, rows)
        token = torch.arange(rows.rows.text.states.shape[1])
        spans = torch.tensor([span(model, each) for each in batch.captions])
        first, after, end = spans.split(1, dim=1)  # [row, 1]
        chosen = ((token >= first) & (token < after) | (token >= end) & ends).to(model.device)
        maps = []
        for block in blocks:
            queries, keys = (block.head_to_batch_dim(outputs[p]) for p in (block.to_q, block.to_k))
            weights = block.get_attention_scores(queries, keys).unflatten(0, (len(chosen), -1))
            maps.append(weights * chosen[:, None, None])
        return maps


def span(model: ModelFamily, caption: Caption) -> tuple[int, int, int]:
    """The positions of the first token of a caption's words, the one after them, and the end."""
    before = caption.template.partition("{}")[0]
    first, after, end = model.text.lengths([before, before + caption.words, caption.prompt])
    return first + 1, after + 1, end + 1
