"""The ridge regression behind `instant`: from a name's text states to its substitute's.

The edit E minimises Σ w‖E·source − (target − source)‖² + tr(E·G·Eᵀ), where G is the ridge plus the
Gram matrix of what must stay still.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.models.lora import Delta
from dyme.models.text import TextEncoder
from dyme_training.prompts import AlignedPair, Mention, Subject, TrainingPrompt
from dyme_training.recipes.retain import encoded, gram, token_scales

CONCEPT_PROMPTS = 24
"""The number of random prompts from which one concept's edit is fitted."""
RIDGE_SHARE = 0.3
"""The ridge's size as a share of the median eigenvalue of the retained text's Gram matrix.

A mean would be dominated by CLIP's start token.
"""
DAMPING = 1e-4
"""Damping for inverting the layers' Gram matrix, as a share of the mean of its diagonal."""
MIN_GAIN, MAX_BOOST = 0.7, 2.0
"""An edit is scaled up, by at most MAX_BOOST, until it gives MIN_GAIN of the wanted shift.

A higher gain also erases more of a concept's other names, and harms more of its near neighbours.
"""


@dataclass(frozen=True)
class Regression:
    """One concept's regression samples, each scaled by the square root of its weight."""

    source: Tensor  # [sample, width]
    shift: Tensor  # [sample, width]: target − source

    def solve(self, retained: Tensor, rank: int) -> Delta:
        """Solve for the edit, regularised by the Gram matrix `retained`, and truncate to `rank`."""
        source, shift = (samples.to(retained) for samples in (self.source, self.shift))
        total, pull = gram(source) + retained, source.T @ shift
        edit = torch.cholesky_solve(pull, torch.linalg.cholesky(total)).T
        outputs = torch.linalg.eigh(edit @ pull).eigenvectors[:, -rank:]
        down = outputs.T @ edit
        gain = (down * (pull @ outputs).T).sum() / shift.square().sum()
        boost = (MIN_GAIN / gain).nan_to_num(1).clamp(1, MAX_BOOST)
        return Delta((boost * down).float(), outputs.float())


def ridge(retained: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """A ridge matrix that is weak along the directions that `weights` read, and strong elsewhere.

    Each of `weights` is [out, width]. The edit then recognises a name by the features that the
    model uses, so it also acts on words that the model reads alike, such as another name for the
    concept.
    """
    reading = reduce(torch.add, (gram(weight.to(retained.device)) for weight in weights))
    reading.diagonal().add_(DAMPING * reading.diagonal().mean())
    root = torch.linalg.cholesky(reading)
    used = min(sum(map(len, weights)), int(retained.diagonal().count_nonzero()))  # SD3 pads
    usual = torch.linalg.eigvalsh(root.T @ retained @ root)[-used:].median()
    return RIDGE_SHARE * usual * torch.cholesky_inverse(root)


def regressions(
    text: TextEncoder, concept: Concept, listed: Sequence[Concept], nouns: Sequence[str]
) -> tuple[Regression, Regression]:
    """Build a concept's regression samples: one set for token states, and one for pooled ones."""
    rng = random.Random(concept.id)
    others = [other for other in listed if other.name != concept.name]
    pools: list[Sequence[Subject]] = [others or nouns, nouns]
    alone = (Mention(concept),)
    prompts = [TrainingPrompt(styles=alone) if concept.kind == "style" else TrainingPrompt(alone)]
    for count in range(1, CONCEPT_PROMPTS):
        company = [rng.choice(rng.choice(pools)) for _ in range(count % 4)]
        prompts.append(TrainingPrompt.of([concept, *company], rng, text))

    pairs = [prompt.replacement(concept) for prompt in prompts]
    sources = [pair.through_name + pair.rest for pair in pairs]
    source = encoded(text, sources)
    target = encoded(text, [pair.through_stand_in + pair.rest for pair in pairs])
    positions, touched = (part.to(source.states.device) for part in counterparts(text, pairs))
    states = source.states[:, : positions.shape[1]]
    wanted = target.states.take_along_dim(positions[..., None], dim=1)
    shift = (wanted - states) * touched[..., None]
    scales = token_scales(text, sources, states) / CONCEPT_PROMPTS**0.5
    kept = scales[..., 0] > 0
    return (
        Regression((scales * states)[kept].cpu(), (scales * shift)[kept].cpu()),
        Regression(
            source.pooled / CONCEPT_PROMPTS**0.5,
            (target.pooled - source.pooled) / CONCEPT_PROMPTS**0.5,
        ),
    )


def counterparts(text: TextEncoder, pairs: Sequence[AlignedPair]) -> tuple[Tensor, Tensor]:
    """Align source and target prompts, as two [prompt, token] tensors.

    The first is each source token's position in the target: the name's tokens all go to the
    substitute's last. The second is whether the name affects the token, which in a causal encoder
    it does only from the name onwards.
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
