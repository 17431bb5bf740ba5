"""The four ways to combine adapters. Each gives a plan for one denoising step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

Composition = Literal["additive", "average", "fused", "switch"]
COMPOSITIONS: tuple[Composition, ...] = get_args(Composition)
AdapterId = str


class Branch(NamedTuple):
    """One row of the U-Net, with these adapters summed in it."""

    adapters: tuple[AdapterId, ...] = ()
    weight: float = 1.0


Branches = tuple[Branch, ...]
BARE: Branches = (Branch(),)


@dataclass(frozen=True)
class Plan:
    """Each half of classifier-free guidance, as a weighted sum of branches."""

    conditional: Branches = BARE
    unconditional: Branches = BARE

    def weights(self, guidance: float) -> list[float]:
        """Of each branch in u + guidance · (c − u), or in c when there is no other half."""
        scale = guidance if self.unconditional else 1
        halves = (self.conditional, scale), (self.unconditional, 1 - scale)
        return [share * branch.weight for half, share in halves for branch in half]


def additive(adapters: Sequence[AdapterId], max_branches: int) -> Plan:
    """c(∅) + Σ (c(S) − c(∅)) over the sets S that the adapters are dealt into."""
    count = min(len(adapters), max_branches)
    sets = tuple(Branch(tuple(adapters[first::count])) for first in range(count))
    return Plan(sets if count == 1 else (*sets, Branch(weight=1 - count)), BARE)


def average(adapters: Sequence[AdapterId]) -> Plan:
    """LoRA-Composite: the mean of each adapter's guided prediction."""
    branches = tuple(Branch((adapter,), weight=1 / len(adapters)) for adapter in adapters)
    return Plan(branches, branches)


def fused(adapters: Sequence[AdapterId]) -> Plan:
    """The paper's Merge: every delta summed into one model."""
    branches = (Branch(tuple(adapters)),)
    return Plan(branches, branches)


def switch(adapters: Sequence[AdapterId], step: int) -> Plan:
    """One adapter a step, in turn."""
    return fused([adapters[step % len(adapters)]])


def plan(name: Composition, adapters: Sequence[AdapterId], max_branches: int, step: int) -> Plan:
    if not adapters:
        return Plan()
    match name:
        case "additive":
            return additive(adapters, max_branches)
        case "average":
            return average(adapters)
        case "fused":
            return fused(adapters)
        case "switch":
            return switch(adapters, step)
