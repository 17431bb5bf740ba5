"""UCE (Gandikota et al., 2024): one closed-form edit of cross-attention's keys and values.

With c the erased embeddings, c* the guide's, and p the preserved, every such layer W becomes
W + W·Σ (c* − c)·cᵀ·(Σ c·cᵀ + w·Σ p·pᵀ + λI)⁻¹. That is of low rank, so it runs as an adapter.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.concepts.nouns import common_nouns
from dyme.erasure.selection import Erasure, Target
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_training.batching import batches
from dyme_training.evaluation.baselines.context import BaselineContext, other_words, phrases
from dyme_training.evaluation.baselines.tuning import Uce
from dyme_training.evaluation.methods import Eraser, static
from dyme_training.evaluation.trials import EvalScope
from dyme_training.recipes.retain import encoded, gram

PHRASES_AT_ONCE = 256


class UceEditor:
    """Solves UCE's edit for a set of concepts, and returns the method that applies it.

    It preserves what DyME's recipes do: common nouns, and the `listed` outside the scope.
    """

    def __init__(self, context: BaselineContext, settings: Uce, listed: Sequence[Concept]) -> None:
        self.context, self.settings = context, settings
        self.preserved = {*common_nouns()[: settings.nouns], *(c.name for c in listed)}

    def __call__(self, scope: EvalScope) -> Eraser:
        context = self.context
        key = context.key("uce", self.settings.model_dump(), scope.label, sorted(self.preserved))
        if (digest := context.kept(key)) is None:
            context.keep(key, digest := context.store.put_adapter(self._edit(scope)).encode())
        erasure = Erasure((Target("uce", scope.label, digest.decode()),), "fused")
        return static(context.engine_factory("adapters", context.store), erasure)

    def _edit(self, scope: EvalScope) -> Adapter:
        model, settings = self.context.model, self.settings
        words = [phrase for concept in scope.concepts for phrase in phrases(concept)]
        erased = self._embeddings(words)  # [embedding, width]
        listed = self.preserved.difference(other_words(self.preserved, scope))
        kept = self._preserved_gram - self._gram(listed)
        total = erased.T @ erased + settings.preserve * kept
        total.diagonal().add_(settings.ridge)
        guide = encoded(model.text, [settings.guide]).states[0, model.text.length(settings.guide)]
        down, shift = torch.linalg.solve(total, erased.T).T, (guide - erased).T
        if len(down) > len(total):
            down, shift = shift @ down, torch.eye(len(total)).to(total)
        ups = {
            p: model.layers[p].weight.to(shift.device).double() @ shift for p in model.text_layers
        }
        layers = {p: Factors(*(m.float().cpu().numpy() for m in (down, ups[p]))) for p in ups}
        return Adapter(Manifest("uce", scope.label, model.facts.fingerprint, "uce"), layers)

    @cached_property
    def _preserved_gram(self) -> Tensor | Literal[0]:
        return self._gram(self.preserved)

    def _gram(self, words: Iterable[str]) -> Tensor | Literal[0]:
        return sum(gram(self._embeddings(part)) for part in batches(sorted(words), PHRASES_AT_ONCE))

    def _embeddings(self, words: Sequence[str]) -> Tensor:
        """Encode each phrase in each template. Keep its last token's state, or all of them."""
        text, templates = self.context.model.text, self.settings.prompts
        prompts = [template.format(phrase) for phrase in words for template in templates]
        last = torch.tensor(text.lengths(prompts)).clamp(max=text.limit - 2)[:, None]
        states = encoded(text, prompts, int(last.max()) + 2).states.double()
        position = torch.arange(states.shape[1])
        if self.settings.tokens == "last":
            return states[position == last]
        before = text.lengths([template.partition("{}")[0] for template in templates]) * len(words)
        return states[(position > torch.tensor(before)[:, None]) & (position <= last + 1)]
