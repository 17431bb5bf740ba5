"""Stored adapters, checked against the model and held on its device."""

import math
import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from dyme.engine.lora import Delta, Lora
from dyme.engine.model import Model
from dyme_adapters.adapter import Adapter
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.store import Store


@dataclass(frozen=True)
class LoadedAdapter:
    model: Model
    name: str
    lora: Lora

    @classmethod
    def of(cls, adapter: Adapter, model: Model) -> "LoadedAdapter":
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

    @property
    def nbytes(self) -> int:
        return sum(matrix.nbytes for delta in self.lora.values() for matrix in delta)

    def float32(self) -> Lora:
        return {path: Delta(down.float(), up.float()) for path, (down, up) in self.lora.items()}

    def response(self, states: Tensor) -> Tensor:
        """For [..., token, width]: the largest shift in any token's values, over its name's."""
        if not self._own_shift:  # it leaves the values alone, so the text cannot tell
            return states.new_full(states.shape[:-2], math.inf)
        return self._shift(states) / self._own_shift

    def _shift(self, states: Tensor) -> Tensor:
        return (states.float() @ self._probe).norm(dim=-1).amax(-1)

    @cached_property
    def _probe(self) -> Tensor:
        """[width, n], such that ‖x @ probe‖ is the size of x's shift over all value layers."""
        layers = self.model.cross_attention_layers("v")
        deltas = [self.lora[layer] for layer in layers if layer in self.lora]
        blocks = [torch.linalg.qr(up.float(), mode="r").R @ down.float() for down, up in deltas]
        nothing = torch.empty(0, self.model.layers[layers[0]].in_features, device=self.model.device)
        return torch.cat([nothing, *blocks]).T

    @cached_property
    def _own_shift(self) -> float:
        return float(self._shift(self.model.text.encode([self.name]).states))


class AdapterCache:
    """By digest. The least recently used go when the rest take more than `limit` bytes."""

    def __init__(self, model: Model, store: Store, limit: int) -> None:
        self.model, self.store, self.limit = model, store, limit
        self.nbytes = 0
        self._held: OrderedDict[str, LoadedAdapter] = OrderedDict()
        self._lock = threading.Lock()

    def __getitem__(self, digest: str) -> LoadedAdapter:
        with self._lock:
            if digest in self._held:
                self._held.move_to_end(digest)
                return self._held[digest]
        adapter = LoadedAdapter.of(self.store.adapter(digest), self.model)
        with self._lock:
            if self._held.setdefault(digest, adapter) is adapter:
                self.nbytes += adapter.nbytes
            while self.nbytes > self.limit:
                self.nbytes -= self._held.popitem(last=False)[1].nbytes
        return adapter
