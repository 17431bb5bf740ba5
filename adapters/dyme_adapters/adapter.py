"""One concept's LoRA, and its file: safetensors, with the manifest under one metadata key."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from dyme_adapters.canonical import canonical_json
from dyme_adapters.errors import AdapterRefused

FORMAT = 1


class Factors(NamedTuple):
    """The two matrices of a layer's change in weight, which is `up @ down`."""

    down: NDArray[np.floating[Any]]  # [rank, in]
    up: NDArray[np.floating[Any]]  # [out, rank]


@dataclass(frozen=True)
class Manifest:
    """What an adapter erases, on which model, and how it was made."""

    concept: str
    name: str
    """The words that the adapter acts on."""
    fingerprint: str
    """The fingerprint of the base model."""
    recipe: str


@dataclass(frozen=True, eq=False)
class Adapter:
    """One concept's LoRA: its manifest, and its change to each layer."""

    manifest: Manifest
    layers: Mapping[str, Factors]
    """The factors of each adapted linear layer, by that layer's path in the denoiser."""

    def __post_init__(self) -> None:
        name = self.manifest.name
        if not self.layers:
            raise AdapterRefused(f'The adapter for "{name}" changes no layer.')
        for layer, (down, up) in self.layers.items():
            if down.ndim != 2 or up.ndim != 2 or not 0 < len(down) == up.shape[1]:
                raise AdapterRefused(f'The adapter for "{name}" has mismatched factors at {layer}.')
            if not (np.isfinite(down).all() and np.isfinite(up).all()):
                raise AdapterRefused(f'The adapter for "{name}" holds NaN or infinity at {layer}.')

    def to_bytes(self) -> bytes:
        tensors = {
            f"{layer}.{side}": np.ascontiguousarray(matrix)
            for layer, factors in self.layers.items()
            for side, matrix in factors._asdict().items()
        }
        # Several metadata keys would be written in no fixed order, and change the digest.
        manifest = canonical_json({"format": FORMAT, **asdict(self.manifest)})
        return safetensors.numpy.save(tensors, {"dyme": manifest})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Adapter":
        try:
            tensors = safetensors.numpy.load(data)
            header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
            manifest = {**json.loads(header["__metadata__"]["dyme"])}
            if (version := manifest.pop("format")) != FORMAT:
                raise AdapterRefused(f"The adapter has format {version}. Upgrade dyme to read it.")
            paths = sorted({key.rpartition(".")[0] for key in tensors})
            layers = {p: Factors(tensors[f"{p}.down"], tensors[f"{p}.up"]) for p in paths}
            return cls(Manifest(**manifest), layers)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise AdapterRefused(f"The file is not a dyme adapter ({error}).") from error
