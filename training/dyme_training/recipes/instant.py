"""The `instant` recipe: a closed-form linear edit E of the prompt's text states.

Each value layer W of cross-attention changes by W·E, or in a transformer the one layer by which the
text enters. So does the layer that reads the pooled vector, if any does, with an edit of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import functional

from dyme.concepts.concept import Concept
from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora
from dyme_training.recipes.regression import regressions, ridge
from dyme_training.recipes.retain import Phrases, RetainSet, gram, in_prompts

NOUN_WEIGHT, LISTED_WEIGHT, MINED_WEIGHT = 2.0, 3.0, 2.0
"""Weights in the regression, against one prompt that names the concept, of what must not change.

They are for common nouns, for the other listed names, and for the nouns that a first solution moved
most.
"""
MINED_NOUNS = 64
"""How many of the nouns that the first solution moved most are given extra weight."""
SYNONYM_RESPONSE = 0.6
"""A noun that an adapter moves by this share of its own name's shift is taken for a synonym."""
_RIDGES: "WeakKeyDictionary[RetainSet, Tensor]" = WeakKeyDictionary()
"""A cache of each loaded model's ridge matrix, which takes many seconds to compute for T5."""


@dataclass(frozen=True)
class Solution:
    """The `instant` adapters of some concepts, and what `composed` needs to go on from them."""

    loras: list[Lora]
    bystanders: list[str]
    """The nouns that the adapters moved most, which `composed` then trains them to preserve."""
    bases: Mapping[str, Tensor]
    """For each text layer, a preconditioner that steers gradient steps away from retained text."""


def instant(
    model: ModelFamily, concepts: Sequence[Concept], listed: Sequence[Concept], rank: int
) -> Solution:
    """Solve for each concept's adapter, then again with extra weight on the nouns that it moved.

    `listed` includes `concepts`.
    """
    retain, names = RetainSet.of(model.text), list(dict.fromkeys(c.name for c in listed))
    named, own = Phrases.of(names, model.text), [names.index(c.name) for c in concepts]
    samples = [regressions(model.text, concept, listed, retain.nouns) for concept in concepts]

    def solve(retained: Tensor, pooled: bool = False) -> list[Delta]:
        """Solve each concept's edit, preserving `retained` and the other listed names."""
        vectors, edits = named.pooled if pooled else named.states, []
        every_name = gram(vectors)
        for at, regression in zip(own, samples, strict=True):
            others = every_name - gram(vectors[[at] if pooled else named.owners == at])
            kept = retained + LISTED_WEIGHT * others / max(len(names), 16)
            edits.append(regression[pooled].solve(kept, rank))
        return edits

    values = model.adapted_layers("v")
    if retain not in _RIDGES:
        _RIDGES[retain] = ridge(
            NOUN_WEIGHT * retain.states, [model.layers[p].weight for p in values]
        )
    prior = _RIDGES[retain]
    together = reduce(
        torch.add, (up @ down for down, up in solve(NOUN_WEIGHT * retain.states + prior))
    )
    moved, taken = retain.phrases.peak_shift(together), {name.lower() for name in names}
    ranked = moved.argsort(descending=True).tolist()
    mined = [at for at in ranked if retain.nouns[at] not in taken][:MINED_NOUNS]
    mined_states, mined_pooled = in_prompts(model.text, [retain.nouns[at] for at in mined])
    retained = NOUN_WEIGHT * retain.states + MINED_WEIGHT * mined_states
    edits = solve(retained + prior)
    loras = [_applied(model, values, edit) for edit in edits]
    bases = dict.fromkeys(model.text_layers, _preconditioner(retained).to(model.device))
    if path := model.pooled_layer:
        retained = NOUN_WEIGHT * retain.pooled + MINED_WEIGHT * mined_pooled
        prior = ridge(retained, [model.layers[path].weight[:, : len(retained)]])
        for lora, edit in zip(loras, solve(retained + prior, pooled=True), strict=True):
            lora |= _applied(model, [path], edit)
        rest = model.layers[path].in_features - len(retained)
        bases[path] = functional.pad(_preconditioner(retained), (0, rest, 0, rest)).to(model.device)

    responses = (
        retain.phrases.peak_shift(edit.down)[mined] / named.peak_shift(edit.down)[at]
        for at, edit in zip(own, edits, strict=True)
    )
    largest = reduce(torch.maximum, responses).tolist()
    bystanders = [
        retain.nouns[at] for at, r in zip(mined, largest, strict=True) if r < SYNONYM_RESPONSE
    ]
    return Solution(list(loras), bystanders or list(retain.nouns[:MINED_NOUNS]), bases)


def _applied(model: ModelFamily, paths: Sequence[str], edit: Delta) -> dict[str, Delta]:
    """Turn an input edit E into the LoRA W·E for each layer. E may cover only the first columns."""
    down, up = (matrix.to(model.device) for matrix in edit)
    down = functional.pad(down, (0, model.layers[paths[0]].in_features - len(up)))
    return {p: Delta(down, model.layers[p].weight[:, : len(up)].float() @ up) for p in paths}


def _preconditioner(retained: Tensor) -> Tensor:
    """A preconditioner that shrinks each direction by its energy in the Gram matrix `retained`."""
    energies, axes = torch.linalg.eigh(retained)
    usual = energies[-int(retained.diagonal().count_nonzero()) :].median()  # SD3 pads with zeros
    return ((axes * (2 / (1 + energies / usual)).sqrt()) @ axes.T).float()
