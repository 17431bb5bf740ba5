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

PROMPTS = 24
RIDGE = 0.3
"""The ridge's size, as a share of the median eigenvalue of the retain set's Gram matrix. CLIP's
start token would dominate a mean."""
UNREAD = 1e-4
"""The weight of a direction that the model does not read, against that of an average one."""
MIN_GAIN, MAX_BOOST = 0.7, 2.0
"""An edit is scaled up, by at most MAX_BOOST, until it gives this share of the wanted shift. More
reaches more second names, and loses more of the name's near neighbours."""


@dataclass(frozen=True)
class Regression:
    """One concept's samples, each scaled by the root of its weight. Many may wait on the CPU."""

    source: Tensor  # [sample, width]
    shift: Tensor  # [sample, width]: target − source

    def solve(self, retained: Tensor, rank: int) -> Delta:
        """The best edit of that rank: the full solution, seen through its strongest outputs."""
        source, shift = (samples.to(retained) for samples in (self.source, self.shift))
        total, pull = gram(source) + retained, source.T @ shift
        edit = torch.cholesky_solve(pull, torch.linalg.cholesky(total)).T
        outputs = torch.linalg.eigh(edit @ pull).eigenvectors[:, -rank:]
        down = outputs.T @ edit
        gain = (down * (pull @ outputs).T).sum() / shift.square().sum()
        boost = (MIN_GAIN / gain).nan_to_num(1).clamp(1, MAX_BOOST)
        return Delta((boost * down).float(), outputs.float())


def ridge(retained: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """A ridge that is weak along what some layers read, and strong across it.

    Each of `weights` is [out, width].
    The edit then knows a name as the model does, so it also acts on words that the model reads
    alike, such as a second name.
    """
    reading = reduce(torch.add, (gram(weight.to(retained.device)) for weight in weights))
    reading.diagonal().add_(UNREAD * reading.diagonal().mean())
    root = torch.linalg.cholesky(reading)
    used = min(sum(map(len, weights)), int(retained.diagonal().count_nonzero()))  # SD3 pads
    usual = torch.linalg.eigvalsh(root.T @ retained @ root)[-used:].median()
    return RIDGE * usual * torch.cholesky_inverse(root)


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
    wanted = target.states.take_along_dim(positions[..., None], dim=1)
    shift = (wanted - states) * touched[..., None]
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
