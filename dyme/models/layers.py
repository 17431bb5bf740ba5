"""Gives each batch row its own adapters, in a view of a network that shares the network's weights.

The network's own `forward` runs the view. Nothing is switched or patched, so threads share a model.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from torch import Tensor, nn

from dyme.models.lora import Delta

Network = TypeVar("Network", bound=nn.Module)


def with_layers(network: Network, layers: Mapping[str, nn.Module]) -> Network:
    """A view of `network` with other layers at those paths. Only their ancestors are copied."""
    below = defaultdict[str, dict[str, nn.Module]](dict)
    for path, layer in layers.items():
        child, _, rest = path.partition(".")
        below[child][rest] = layer
    view = copy.copy(network)
    for child in below:  # A layer that the network lacks is a plain None, which would hide it.
        vars(view).pop(child, None)
    view._modules = network._modules | {
        child: own[""] if "" in own else with_layers(network.get_submodule(child), own)
        for child, own in below.items()
    }
    return view


class Merged(NamedTuple):
    """Dense weight changes for the rows with many adapters, which would pad every row's rank."""

    rows: Tensor  # [n]
    weights: Tensor  # [n, out, in]


class RowLora(nn.Module):
    """A linear layer on [row, ..., width], plus each row's own change to its weight."""

    def __init__(self, layer: nn.Module, delta: Delta | None, merged: Merged | None = None) -> None:
        super().__init__()
        self.layer, self.delta, self.merged = layer, delta, merged

    def forward(self, inputs: Tensor) -> Tensor:
        tokens = inputs.reshape(len(inputs), -1, inputs.shape[-1])
        output = self.layer(tokens)
        if self.delta is not None:
            output = output + self.delta(tokens)
        if self.merged is not None:
            rows, weights = self.merged
            output = output.index_add(0, rows, tokens[rows] @ weights.mT)
        return output.reshape(*inputs.shape[:-1], -1)


class Constant(nn.Module):
    """Replaces a layer whose input is the same at every step with its precomputed output."""

    def __init__(self, output: Tensor) -> None:
        super().__init__()
        self.output = output

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.output


class Observed(nn.Module):
    """Wraps a layer, and passes its first input to the callback `observe`."""

    def __init__(self, layer: nn.Module, observe: Callable[[Tensor], None]) -> None:
        super().__init__()
        self.layer, self.observe = layer, observe

    def forward(self, inputs: Tensor, *others: Tensor) -> Tensor:
        self.observe(inputs.detach())
        return self.layer(inputs, *others)
