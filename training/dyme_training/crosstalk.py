"""Measures how much each pair of adapters interferes, for the DyME paper's heat maps."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import torch
from anyascii import anyascii
from matplotlib.figure import Figure
from torch import Tensor

from dyme.engine.loaded import LoadedAdapter
from dyme.models.family import ModelFamily
from dyme.models.lora import stacked
from dyme_training.losses import cosine, input_agnostic
from dyme_training.recipes.stack import pick
from dyme_training.shifts import blocks_of, output_shift, sampled, value_map

PAIRS_AT_ONCE = 16
LONGEST_LABEL = 32


@dataclass(frozen=True)
class Crosstalk:
    """Two [adapter, adapter] matrices of interference, averaged over cross-attention blocks."""

    names: list[str]
    input_aware: Tensor
    """|cos| of the changes that two adapters make to a block's output, on a prompt naming both."""
    input_agnostic: Tensor
    """The overlap of two adapters' weights: the square root of the input-agnostic loss."""

    def means(self) -> dict[str, float]:
        apart = ~torch.eye(len(self.names), dtype=torch.bool)
        return {name: matrix[apart].mean().item() for name, matrix in self._matrices().items()}

    def record(self) -> dict[str, object]:
        matrices = {k: m.double().round(decimals=4).tolist() for k, m in self._matrices().items()}
        return {"format": 1, "names": self.names, "mean": self.means(), **matrices}

    def plot(self, file: Path) -> None:
        labels = [_label(name) for name in self.names]
        side = 4 + 0.17 * len(self.names)
        figure = Figure((2 * side + 1, side), layout="constrained")
        titles = ("Input-aware: |cos| of the shifts", "Input-agnostic: overlap of the weights")
        panels = zip(figure.subplots(1, 2), titles, self._matrices().items(), strict=True)
        for axes, title, (name, matrix) in panels:
            heat = axes.imshow(matrix, vmin=0, vmax=1, cmap="magma_r")
            axes.set_title(f"{title}\nmean off the diagonal {self.means()[name]:.3f}")
            axes.set_xticks(range(len(matrix)), labels, rotation=90, size=8, parse_math=False)
            axes.set_yticks(range(len(matrix)), labels, size=8, parse_math=False)
        figure.colorbar(heat, ax=figure.axes, shrink=0.7)
        figure.savefig(file, dpi=110, bbox_inches="tight")

    def _matrices(self) -> dict[str, Tensor]:
        return {"input_aware": self.input_aware, "input_agnostic": self.input_agnostic}


@torch.no_grad()
def crosstalk(model: ModelFamily, adapters: Sequence[LoadedAdapter]) -> Crosstalk:
    """Compare every pair of `adapters`, at an early denoising step of a prompt that names both."""
    names = [adapter.name for adapter in adapters]
    loras = stacked([adapter.float32() for adapter in adapters])
    aware, agnostic = torch.eye(len(names)), torch.eye(len(names))
    rng, size = random.Random(0), (model.facts.width, model.facts.height)
    time = model.times(torch.tensor([0.25]))
    for pairs in torch.tensor(list(combinations(range(len(names)), 2))).split(PAIRS_AT_ONCE):
        text = model.text.encode([f"a photo of {names[i]} and {names[j]}" for i, j in pairs])
        latents = torch.cat([model.noise(rng.getrandbits(63), *size) for _ in pairs])
        seen: dict[str, Tensor] = {}
        model.predict(latents, time.expand(len(pairs)), model.condition(text, {}, seen))
        both = pick(loras, pairs[:, 0]), pick(loras, pairs[:, 1])
        cosines, overlaps = [], []
        for block in blocks_of(model):
            image = sampled(seen[block]) if seen else None
            shifts = (output_shift(model, block, image, text.states, each) for each in both)
            cosines.append(cosine(*shifts).abs())
            maps = (value_map(model, block, each) for each in both)
            overlaps.append(input_agnostic(*maps).abs().sqrt())
        for matrix, values in ((aware, cosines), (agnostic, overlaps)):
            i, j = pairs.T
            matrix[i, j] = matrix[j, i] = torch.stack(values).mean(0).cpu()
    return Crosstalk(names, aware, agnostic)


def _label(name: str) -> str:
    """A name in ASCII, since matplotlib's font lacks most scripts, and short enough to plot."""
    label = anyascii(name)
    return label if len(label) <= LONGEST_LABEL else f"{label[: LONGEST_LABEL - 1]}…"
