"""Stored adapters, checked against the model and held on its device."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora
from dyme_adapters.adapter import Adapter
from dyme_adapters.errors import AdapterRefused


@dataclass(frozen=True)
class LoadedAdapter:
    model: ModelFamily
    name: str
    lora: Lora

    @classmethod
    def of(cls, adapter: Adapter, model: ModelFamily) -> "LoadedAdapter":
        """Refuses an adapter that would run as a silent no-op, or as noise."""
        name = adapter.manifest.name
        if adapter.manifest.fingerprint != model.facts.fingerprint:
            raise AdapterRefused(f'The adapter for "{name}" was made for another model.')
        for path, (down, up) in adapter.layers.items():
            if path not in model.layers:
                raise AdapterRefused(
                    f'The adapter for "{name}" changes {path}, which is no attention projection '
                    "of this model."
                )
            if model.layers[path].weight.shape != (len(up), down.shape[1]):
                raise AdapterRefused(f'The adapter for "{name}" has the wrong shape at {path}.')
        lora = {
            path: Delta(*(torch.tensor(m, dtype=model.dtype, device=model.device) for m in factors))
            for path, factors in adapter.layers.items()
        }
        return cls(model, name, lora)

    @cached_property
    def nbytes(self) -> int:
        """With room for the probe, which is made when a response is first asked for."""
        probe = sum(4 * delta.down.numel() for delta in self._values())
        return probe + sum(matrix.nbytes for delta in self.lora.values() for matrix in delta)

    def float32(self) -> Lora:
        return {path: Delta(down.float(), up.float()) for path, (down, up) in self.lora.items()}

    def response(self, states: Tensor) -> Tensor:
        """For [..., token, width]: the largest shift in any token's values, over its name's."""
        if not self.own_shift:  # it leaves the values alone, so the text cannot tell
            return states.new_full(states.shape[:-2], math.inf)
        return self._shift(states) / self.own_shift

    @cached_property
    def own_shift(self) -> float:
        return float(self._shift(self.model.text.encode([self.name]).states))

    def _shift(self, states: Tensor) -> Tensor:
        return (states.float() @ self._probe).norm(dim=-1).amax(-1)

    @cached_property
    def _probe(self) -> Tensor:
        """[width, n], such that ‖x @ probe‖ is the size of x's shift over all value layers."""
        blocks = [torch.linalg.qr(u.float(), mode="r").R @ d.float() for d, u in self._values()]
        nothing = self.model.text.no_negative.states[0, :0].float()
        return torch.cat([nothing, *blocks]).T

    def _values(self) -> list[Delta]:
        layers = self.model.cross_attention_layers("v")
        return [self.lora[layer] for layer in layers if layer in self.lora]
