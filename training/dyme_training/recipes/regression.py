"""The ridge regression behind `instant`: from a name's text states to its substitute's.

The edit E minimises Σ w‖E·source − (target − source)‖² + tr(E·G·Eᵀ), where G is the Gram matrix of
what must stay still.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.models.lora import Delta
from dyme.models.text import TextEncoder
from dyme_training.prompts import AlignedPair, Mention, Subject, TrainingPrompt
from dyme_training.recipes.retain import encoded, gram, token_scales

PROMPTS = 24
RIDGE = 1e-3


@dataclass(frozen=True)
class Regression:
    """One concept's samples, each scaled by the root of its weight. Many may wait on the CPU."""

    source: Tensor  # [sample, width]
    shift: Tensor  # [sample, width]: target − source

    def solve(self, retained: Tensor, rank: int) -> Delta:
        """The best edit of that rank: the full solution, seen through its strongest outputs."""
        source, shift = (samples.to(retained) for samples in (self.source, self.shift))
        total, pull = gram(source) + retained, source.T @ shift
        total.diagonal().add_(RIDGE * total.diagonal().mean())
        edit = torch.cholesky_solve(pull, torch.linalg.cholesky(total)).T
        outputs = torch.linalg.eigh(edit @ pull).eigenvectors[:, -rank:]
        return Delta((outputs.T @ edit).float(), outputs.float())


def regressions(
    text: TextEncoder, concept: Concept, listed: Sequence[Concept], nouns: Sequence[str]
) -> tuple[Regression, Regression]:
    """A concept's regressions, for token states and for the pooled vector."""
    rng = random.Random(concept.id)
    others = [other for other in listed if other.name != concept.name]
    pools: list[Sequence[Subject]] = [others or nouns, nouns]
    alone = (Mention(concept),)
    prompts = [TrainingPrompt(styles=alone) if concept.kind == "style" else TrainingPrompt(alone)]
    for count in range(1, PROMPTS):
        company = [rng.choice(rng.choice(pools)) for _ in range(count % 4)]
        prompts.append(TrainingPrompt.of([concept, *company], rng, text))

    pairs = [prompt.replacement(concept) for prompt in prompts]
    sources = [pair.through_name + pair.rest for pair in pairs]
    source = encoded(text, sources)
    target = encoded(text, [pair.through_stand_in + pair.rest for pair in pairs])
    positions, touched = (part.to(source.states.device) for part in counterparts(text, pairs))
    states = source.states[:, : positions.shape[1]]
    shift = (target.states.take_along_dim(positions[..., None], dim=1) - states) * touched[
        ..., None
    ]
    scales = token_scales(text, sources, states) / PROMPTS**0.5
    kept = scales[..., 0] > 0
    return (
        Regression((scales * states)[kept].cpu(), (scales * shift)[kept].cpu()),
        Regression(source.pooled / PROMPTS**0.5, (target.pooled - source.pooled) / PROMPTS**0.5),
    )


def counterparts(text: TextEncoder, pairs: Sequence[AlignedPair]) -> tuple[Tensor, Tensor]:
    """For each [prompt, token] of the source: its counterpart's position in the target, and whether
    the name has touched it.

    Each of the name's tokens goes to the stand-in's last. In a causal encoder, those before the
    name know nothing of it.
    """
    parts, positions, touched = [part for pair in pairs for part in pair[:3]], [], []
    for segment in text.segments:
        ends = segment.start + torch.tensor(segment.lengths(parts))
        before, name_end, stand_in_end = ends.view(-1, 3, 1).unbind(1)
        place = torch.arange(segment.limit)
        later = stand_in_end - 1 + (place + 1 - name_end).clamp(min=0)
        own = torch.where(place < before, place, later).clamp(0, segment.limit - 1)
        positions.append(segment.span.start + own)
        touched.append((place >= before) | (not segment.causal))
    return torch.cat(positions, dim=1), torch.cat(touched, dim=1)
