"""The `instant` recipe: a closed-form edit E of what the model reads of a prompt.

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

NOUNS, LISTED, MINED = 2.0, 3.0, 2.0
"""The weight of each part of the retain set, against one prompt that names the concept."""
MINED_NOUNS = 64
SECOND_NAME = 0.6
"""The response from which a noun is taken for another name of the concept."""
_RIDGES: "WeakKeyDictionary[RetainSet, Tensor]" = WeakKeyDictionary()
"""Each loaded model's ridge, which takes many seconds to work out at T5's width."""


@dataclass(frozen=True)
class Solution:
    """The `instant` adapters of some concepts, and what `composed` needs to go on from them."""

    loras: list[Lora]
    bystanders: list[str]
    """The nouns that the adapters moved most, and so are most in need of holding still."""
    bases: Mapping[str, Tensor]
    """For each layer that reads text, the matrix that keeps a step clear of the retain set."""


def instant(
    model: ModelFamily, concepts: Sequence[Concept], listed: Sequence[Concept], rank: int
) -> Solution:
    """Solves for each concept's adapter, mines the nouns that moved, and solves again.

    `listed` includes `concepts`.
    """
    retain, names = RetainSet.of(model.text), list(dict.fromkeys(c.name for c in listed))
    named, own = Phrases.of(names, model.text), [names.index(c.name) for c in concepts]
    samples = [regressions(model.text, concept, listed, retain.nouns) for concept in concepts]

    def solve(retained: Tensor, pooled: bool = False) -> list[Delta]:
        """Each concept's edit, which also holds the other listed names still."""
        vectors, edits = named.pooled if pooled else named.states, []
        every_name = gram(vectors)
        for at, regression in zip(own, samples, strict=True):
            others = every_name - gram(vectors[[at] if pooled else named.owners == at])
            kept = retained + LISTED * others / max(len(names), 16)
            edits.append(regression[pooled].solve(kept, rank))
        return edits

    values = model.adapted_layers("v")
    if retain not in _RIDGES:
        _RIDGES[retain] = ridge(NOUNS * retain.states, [model.layers[p].weight for p in values])
    prior = _RIDGES[retain]
    together = reduce(torch.add, (up @ down for down, up in solve(NOUNS * retain.states + prior)))
    moved, taken = retain.phrases.peak_shift(together), {name.lower() for name in names}
    ranked = moved.argsort(descending=True).tolist()
    mined = [at for at in ranked if retain.nouns[at] not in taken][:MINED_NOUNS]
    mined_states, mined_pooled = in_prompts(model.text, [retain.nouns[at] for at in mined])
    retained = NOUNS * retain.states + MINED * mined_states
    edits = solve(retained + prior)
    loras = [_applied(model, values, edit) for edit in edits]
    bases = dict.fromkeys(model.text_layers, _clear_of(retained).to(model.device))
    if path := model.pooled_layer:
        retained = NOUNS * retain.pooled + MINED * mined_pooled
        prior = ridge(retained, [model.layers[path].weight[:, : len(retained)]])
        for lora, edit in zip(loras, solve(retained + prior, pooled=True), strict=True):
            lora |= _applied(model, [path], edit)
        rest = model.layers[path].in_features - len(retained)
        bases[path] = functional.pad(_clear_of(retained), (0, rest, 0, rest)).to(model.device)

    responses = (
        retain.phrases.peak_shift(edit.down)[mined] / named.peak_shift(edit.down)[at]
        for at, edit in zip(own, edits, strict=True)
    )
    largest = reduce(torch.maximum, responses).tolist()
    bystanders = [retain.nouns[at] for at, r in zip(mined, largest, strict=True) if r < SECOND_NAME]
    return Solution(list(loras), bystanders or list(retain.nouns[:MINED_NOUNS]), bases)


def _applied(model: ModelFamily, paths: Sequence[str], edit: Delta) -> dict[str, Delta]:
    """W·E for layers of one input width, where E edits the first columns and no others."""
    down, up = (matrix.to(model.device) for matrix in edit)
    down = functional.pad(down, (0, model.layers[paths[0]].in_features - len(up)))
    return {p: Delta(down, model.layers[p].weight[:, : len(up)].float() @ up) for p in paths}


def _clear_of(retained: Tensor) -> Tensor:
    """The matrix that shrinks each direction by how much the retained text uses it."""
    energies, axes = torch.linalg.eigh(retained)
    usual = energies[-int(retained.diagonal().count_nonzero()) :].median()  # SD3 pads with zeros
    return ((axes * (2 / (1 + energies / usual)).sqrt()) @ axes.T).float()
