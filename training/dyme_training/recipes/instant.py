"""The `instant` recipe: a closed-form edit of the text states that cross-attention's values read.

For one concept, the edit E minimises Σ w‖E·source − (target − source)‖² + tr(E·G·Eᵀ), where G is
the Gram matrix of what must stay still. Each value layer W then changes by W·E.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora
from dyme.models.text import TextEncoder
from dyme_training.prompts import GENERIC, Subject, TrainingPrompt
from dyme_training.recipes.retain import RetainSet, Tokens, token_weights

PROMPTS = 24
NOTHING = "background"
"""Stands in for an absent subject, so that every other token keeps a counterpart."""
RIDGE = 1e-3
NOUNS, LISTED, MINED = 2.0, 3.0, 2.0
"""The weight of each part of the retain set, against one prompt that names the concept."""
MINED_NOUNS = 64
SECOND_NAME = 0.6
"""The response from which a noun is taken for another name of the concept."""


@dataclass(frozen=True)
class Regression:
    """One concept's normal equations."""

    gram: Tensor  # Σ w·source·sourceᵀ
    pull: Tensor  # Σ w·(target − source)·sourceᵀ

    def solve(self, retained: Tensor, rank: int) -> Delta:
        """The best edit of that rank: the full solution, seen through its strongest outputs."""
        total = self.gram + retained
        total.diagonal().add_(RIDGE * total.diagonal().mean())
        edit = torch.cholesky_solve(self.pull.T, torch.linalg.cholesky(total)).T
        outputs = torch.linalg.eigh(edit @ self.pull.T).eigenvectors[:, -rank:]
        return Delta((outputs.T @ edit).float(), outputs.float())


@dataclass(frozen=True)
class Solution:
    """The `instant` adapters of some concepts, and what `composed` needs to go on from them."""

    loras: list[Lora]
    bystanders: list[str]
    """The nouns that the adapters moved most, which are those that the model really draws."""
    retained: Tensor
    """The Gram matrix of the nouns, mined and not."""


def instant(
    model: ModelFamily,
    retain: RetainSet,
    concepts: Sequence[Concept],
    listed: Sequence[Concept],
    rank: int,
) -> Solution:
    """Solves for each concept's adapter, mines the nouns that moved, and solves again.

    `listed` includes `concepts`.
    """
    names = list(dict.fromkeys(concept.name for concept in listed))
    name_tokens = Tokens.of(names, model.text)
    all_names = name_tokens.gram()
    regressions = [_regression(model.text, c, listed, retain.nouns) for c in concepts]

    def solve(retained: Tensor) -> list[Delta]:
        edits = []
        for concept, regression in zip(concepts, regressions, strict=True):
            others = all_names - name_tokens.gram([names.index(concept.name)])
            edits.append(regression.solve(retained + LISTED * others / max(len(names), 16), rank))
        return edits

    nouns, general = retain.noun_tokens, NOUNS * retain.gram
    together = reduce(torch.add, (up @ down for down, up in solve(general)))
    moved = nouns.peak((nouns.states @ together.T).norm(dim=-1))
    mined = moved.topk(MINED_NOUNS).indices.tolist()
    retained = general + MINED * retain.in_prompts([retain.nouns[at] for at in mined])
    edits = solve(retained)

    second_name = torch.zeros_like(moved, dtype=torch.bool)
    for concept, edit in zip(concepts, edits, strict=True):
        own = name_tokens.peak((name_tokens.states @ edit.down.T).norm(dim=-1))
        shift = nouns.peak((nouns.states @ edit.down.T).norm(dim=-1))
        second_name |= shift >= SECOND_NAME * own[names.index(concept.name)]
    bystanders = [retain.nouns[at] for at in mined if not second_name[at]]
    values = {path: model.layers[path].weight.float() for path in model.cross_attention_layers("v")}
    loras = [{path: Delta(e.down, w @ e.up) for path, w in values.items()} for e in edits]
    return Solution(list(loras), bystanders or list(retain.nouns[:MINED_NOUNS]), retained)


def _regression(
    text: TextEncoder, concept: Concept, listed: Sequence[Concept], nouns: Sequence[str]
) -> Regression:
    rng = random.Random(concept.id)
    others = [other for other in listed if other.name != concept.name]
    pools: list[Sequence[Subject]] = [others or nouns, nouns]
    sides = [("", "", TrainingPrompt((concept,)).substitute(concept, [concept]))]
    for count in range(1, PROMPTS):
        company = [rng.choice(rng.choice(pools)) for _ in range(count % 4)]
        scene = TrainingPrompt.of([concept, *company], rng)
        sides.append((*scene.around(concept), scene.substitute(concept, [concept])))
    nothing = GENERIC["style"] if concept.kind == "style" else NOTHING
    pairs = [(before, instead or nothing, after) for before, after, instead in sides]

    sources = [f"{before} {concept.name} {after}" for before, _, after in pairs]
    source = text.encode(sources).states.double()
    target = text.encode([" ".join(pair) for pair in pairs]).states.double()
    starts, stand_ins = ([*text.lengths(words)] for words in list(zip(*pairs, strict=True))[:2])
    positions = aligned(starts, text.lengths([concept.name])[0], stand_ins, text.limit)
    shift = target.take_along_dim(positions[..., None].to(target.device), dim=1) - source

    weights = token_weights(text.lengths(sources), text.limit).to(source.device) / PROMPTS
    weighted = (source * weights[..., None]).flatten(0, 1)
    return Regression(source.flatten(0, 1).T @ weighted, shift.flatten(0, 1).T @ weighted)


def aligned(before: Sequence[int], name: int, substitute: Sequence[int], limit: int) -> Tensor:
    """For each [prompt, token] of the source, its counterpart's position in the target.

    The arguments are lengths in tokens. Each of the name's goes to the substitute's last.
    """
    position = torch.arange(limit)
    first, length = 1 + torch.tensor(before)[:, None], torch.tensor(substitute)[:, None]
    later = torch.maximum(position - name + length, first + length - 1)
    return torch.where(position < first, position, later).clamp(max=limit - 1)
