"""Vectors that are dear to work out, such as a long list's captions, kept in a store."""

import random
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from dyme.detection.embedding import pack, quantised, unpack
from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import StoreError

FILE_ROWS = range(16, 513)
"""The vectors in one file. Fewer are quick to work out again, and a stop would lose more."""


class VectorCache:
    """One encoder's vectors by key. A store that cannot be used only makes it slower."""

    def __init__(self, encoder: str, sources: Sequence[Bucket], target: Bucket | None) -> None:
        """It reads `sources`, and writes to `target`."""
        self._folder, self._sources, self._target = f"vectors/{encoder}", sources, target
        self._rows: dict[str, NDArray[np.int8]] = {}
        self._files: set[str] = set()
        self._lock = threading.Lock()

    def get(self, keys: Sequence[str], work_out: Callable[[Sequence[str]], Tensor]) -> Tensor:
        """[key, ..., dimension]: unit vectors. `work_out` is given the keys that are new.

        Processes that share a store share the work: each takes the files in an order of its own,
        and skips those that another has written meanwhile.
        """
        digests = {key: digest_of(key.encode(errors="replace"))[:24] for key in keys}
        with self._lock:
            if any(digest not in self._rows for digest in digests.values()):
                self._read()
            missing = [key for key, digest in digests.items() if digest not in self._rows]
            starts = range(0, len(missing), FILE_ROWS[-1])
            for done, start in enumerate(random.Random().sample(starts, len(starts))):
                if done and self._target:
                    self._read()
                part = missing[start : start + FILE_ROWS[-1]]
                if new := [key for key in part if digests[key] not in self._rows]:
                    rows = quantised(work_out(new).float().numpy())
                    self._keep([digests[key] for key in new], rows)
            vectors = torch.from_numpy(np.stack([self._rows[digests[key]] for key in keys])).float()
        return F.normalize(vectors, dim=-1, out=vectors)

    def clear(self) -> None:
        """Frees the memory. What was written is read again when it is needed."""
        with self._lock:
            self._rows, self._files = {}, set()

    def _read(self) -> None:
        """Takes in the files that have appeared, which another process may have written."""
        for source in self._sources:
            with suppress(StoreError):
                for key in set(source.keys(self._folder)) - self._files:
                    self._files.add(key)
                    with suppress(StoreError):
                        parts = unpack(source.get(key))
                        self._rows.update(zip(parts["keys"].tolist(), parts["rows"], strict=True))

    def _keep(self, digests: list[str], rows: NDArray[np.int8]) -> None:
        self._rows.update(zip(digests, rows, strict=True))
        if self._target and len(digests) in FILE_ROWS:
            key = f"{self._folder}/{digest_of(''.join(digests).encode())[:24]}.npz"
            self._files.add(key)
            with suppress(StoreError):
                self._target.put(key, pack(keys=digests, rows=rows))
