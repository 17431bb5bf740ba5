"""UCE (Gandikota et al., 2024): one closed-form edit of cross-attention's keys and values.

With c the erased embeddings, c* the guide's, and p the preserved, every such layer W becomes
W + W·Σ (c* − c)·cᵀ·(Σ c·cᵀ + w·Σ p·pᵀ + λI)⁻¹. That is of low rank, so it runs as an adapter.
"""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.concepts.nouns import common_nouns
from dyme.erasure.selection import Erasure, Target
from dyme.evaluation.methods import Eraser, static
from dyme.evaluation.trials import Scope
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_training.baselines.tuning import Uce
from dyme_training.baselines.workshop import Workshop, phrases

AT_ONCE = 256


class UceEditor:
    """It preserves what DyME's recipes do: common nouns, and the `listed` outside the scope."""

    def __init__(self, workshop: Workshop, settings: Uce, listed: Sequence[Concept]) -> None:
        self.workshop, self.settings = workshop, settings
        self.preserved = {*common_nouns()[: settings.nouns], *(c.name for c in listed)}

    def __call__(self, scope: Scope) -> Eraser:
        workshop = self.workshop
        key = workshop.key("uce", self.settings.model_dump(), scope.label, sorted(self.preserved))
        if (digest := workshop.kept(key)) is None:
            workshop.keep(key, digest := workshop.store.put_adapter(self._edit(scope)).encode())
        erasure = Erasure((Target("uce", scope.label, digest.decode()),), "fused")
        return static(workshop.easel("adapters", workshop.store), erasure)

    def _edit(self, scope: Scope) -> Adapter:
        model, settings = self.workshop.model, self.settings
        words = [phrase for concept in scope.concepts for phrase in phrases(concept)]
        erased = self._embeddings(words)  # [embedding, width]
        kept = self._preserved_gram - self._gram(sorted(self.preserved.intersection(words)))
        total = erased.T @ erased + settings.preserve * kept
        total.diagonal().add_(settings.ridge)
        guide = model.text.encode([settings.guide]).states[
            0, model.text.lengths([settings.guide])[0]
        ]
        down, shift = torch.linalg.solve(total, erased.T).T, (guide - erased).T
        if len(down) > len(total):
            down, shift = shift @ down, torch.eye(len(total)).to(total)
        layers = {
            path: Factors(
                *(
                    m.float().cpu().numpy()
                    for m in (down, model.layers[path].weight.double() @ shift)
                )
            )
            for path in model.text_layers
        }
        return Adapter(Manifest("uce", scope.label, model.facts.fingerprint, "uce"), layers)

    @cached_property
    def _preserved_gram(self) -> Tensor:
        words = sorted(self.preserved)
        parts = (self._gram(words[at : at + AT_ONCE]) for at in range(0, len(words), AT_ONCE))
        return sum(parts, self._gram([]))

    def _gram(self, words: Sequence[str]) -> Tensor:
        states = self.workshop.model.text.no_negative.states[0, :0].double()
        states = self._embeddings(words) if words else states
        return states.T @ states

    def _embeddings(self, words: Sequence[str]) -> Tensor:
        """Of each phrase in each prompt: its last token, or all of its own and the end token."""
        text, templates = self.workshop.model.text, self.settings.prompts
        prompts = [template.format(phrase) for phrase in words for template in templates]
        last = torch.tensor(text.lengths(prompts)).clamp(max=text.limit - 2)[:, None]
        states = text.encode(prompts, int(last.max()) + 2).states.double()
        position = torch.arange(states.shape[1])
        if self.settings.tokens == "last":
            return states[position == last]
        before = text.lengths([template.partition("{}")[0] for template in templates]) * len(words)
        return states[(position > torch.tensor(before)[:, None]) & (position <= last + 1)]
