"""Stacks the adapters of a training run, both trainable and frozen, into batched tensors."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora, stacked


class LearnedLayer(nn.Module):
    """One layer's trainable LoRA factors, for every adapter that is being trained.

    The parameters are offsets in units of the layer's own weights, so one rate suits any model.
    `basis` is a preconditioner for the down-projection.
    """

    start_down: Tensor
    start_up: Tensor
    basis: Tensor

    def __init__(self, start: Delta, weight: Tensor, basis: Tensor | None) -> None:
        super().__init__()
        self.register_buffer("start_down", start.down)
        self.register_buffer("start_up", start.up)
        self.register_buffer("basis", basis, persistent=False)
        self.down = nn.Parameter(torch.zeros_like(start.down))
        self.up = nn.Parameter(torch.zeros_like(start.up))
        self.down_unit = weight.shape[1] ** -0.5
        self.up_unit = weight.float().square().mean().sqrt().item()

    def forward(self) -> Delta:
        down = self.down if self.basis is None else self.down @ self.basis
        return Delta(
            self.start_down + self.down_unit * down, self.start_up + self.up_unit * self.up
        )


class AdapterStack(nn.Module):
    """A run's adapters as one module: the trainable ones, the frozen ones, and last a zero one."""

    def __init__(
        self,
        model: ModelFamily,
        learners: Sequence[Lora],
        frozen: Sequence[Lora],
        bases: Mapping[str, Tensor],
    ) -> None:
        super().__init__()
        self.ranks = {path: len(delta.down) for path, delta in learners[0].items()}
        self.count = len(learners)
        everyone = stacked([*learners, *frozen, {}])
        self.layers, self.rest = nn.ModuleList(), dict(everyone)
        for path in self.ranks:
            down, up = everyone[path]
            start = Delta(down[: self.count], up[: self.count])
            self.layers.append(LearnedLayer(start, model.layers[path].weight, bases.get(path)))
            self.rest[path] = Delta(down[self.count :], up[self.count :])

    def forward(self) -> Lora:
        """Gives every adapter's factors, as [adapter, ...] at each layer."""
        return self.rest | {
            path: Delta(*map(torch.cat, zip(layer(), self.rest[path], strict=True)))
            for path, layer in zip(self.ranks, self.layers, strict=True)
        }

    @torch.no_grad()
    def learned(self) -> list[Lora]:
        everyone = self()
        return [
            {
                path: Delta(everyone[path].down[at, :rank], everyone[path].up[at, :, :rank])
                for path, rank in self.ranks.items()
            }
            for at in range(self.count)
        ]


def pick(adapters: Lora, which: Tensor) -> Lora:
    """Selects adapters by number from stacked ones. −1 is the last."""

    def rows(matrix: Tensor) -> Tensor:
        # Plain indexing sums its gradient in no fixed order on several threads.
        numbers = which.flatten().to(matrix.device) % len(matrix)
        return matrix.index_select(0, numbers).unflatten(0, which.shape)

    return {path: Delta(rows(down), rows(up)) for path, (down, up) in adapters.items()}


def for_rows(adapters: Lora, sets: Sequence[Sequence[int]]) -> Lora:
    """Build a LoRA for each batch row, as the sum of the adapters whose indices its set holds."""
    widest = max(1, *map(len, sets))
    chosen = pick(adapters, torch.tensor([[*row, *[-1] * (widest - len(row))] for row in sets]))
    return {
        path: Delta(down.flatten(1, 2), up.mT.flatten(1, 2).mT)
        for path, (down, up) in chosen.items()
    }
