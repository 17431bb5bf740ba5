"""The four ways to combine adapters. Each gives the branches of one denoising step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

Composition = Literal["additive", "average", "fused", "switch"]
COMPOSITIONS: tuple[Composition, ...] = get_args(Composition)
AdapterId = str


class Branch(NamedTuple):
    """One row of the denoiser, with these adapters summed in it."""

    adapters: tuple[AdapterId, ...] = ()
    weight: float = 1.0


Branches = tuple[Branch, ...]
BARE: Branches = (Branch(),)


@dataclass(frozen=True)
class Halves:
    """Each half of classifier-free guidance, as a weighted sum of branches."""

    conditional: Branches = BARE
    unconditional: Branches = BARE


def additive(adapters: Sequence[AdapterId], max_branches: int) -> Halves:
    """Add each set S of adapters' change to the bare conditional: c(∅) + Σ (c(S) − c(∅))."""
    count = min(len(adapters), max_branches)
    sets = tuple(Branch(tuple(adapters[first::count])) for first in range(count))
    return Halves(sets if count == 1 else (*sets, Branch(weight=1 - count)), BARE)


def average(adapters: Sequence[AdapterId]) -> Halves:
    """LoRA-Composite: the mean of each adapter's guided prediction."""
    branches = tuple(Branch((adapter,), weight=1 / len(adapters)) for adapter in adapters)
    return Halves(branches, branches)


def fused(adapters: Sequence[AdapterId]) -> Halves:
    """The paper's Merge: every delta summed into one model."""
    branches = (Branch(tuple(adapters)),)
    return Halves(branches, branches)


def switch(adapters: Sequence[AdapterId], step: int) -> Halves:
    """LoRA-Switch: one adapter runs at each denoising step, in turn."""
    return fused([adapters[step % len(adapters)]])


def compose(
    name: Composition, adapters: Sequence[AdapterId], max_branches: int, step: int
) -> Halves:
    """The branches of step number `step`, under the composition called `name`."""
    if not adapters:
        return Halves()
    match name:
        case "additive":
            return additive(adapters, max_branches)
        case "average":
            return average(adapters)
        case "fused":
            return fused(adapters)
        case "switch":
            return switch(adapters, step)
