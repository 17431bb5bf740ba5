"""An LRU cache of adapters, their sums and style LoRAs, on the model's device."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from dyme.engine.loaded import LoadedAdapter
from dyme.models.family import ModelFamily
from dyme.models.lora import Sum
from dyme.models.lora_files import load_style
from dyme.models.styles import Style
from dyme_adapters.store import Store

Held = TypeVar("Held", LoadedAdapter, Sum, Style)
USUAL_ADAPTERS, USUAL_RANK, LEAST_BYTES = 500, 8, 1 << 30


def default_limit(model: ModelFamily) -> int:
    """The cache's default size in bytes: 500 adapters of the default recipe, or 1 GiB if more."""
    layers = (model.layers[path] for path in model.adapted_layers("vo"))
    widths = sum(each.in_features + each.out_features for each in layers)
    return max(LEAST_BYTES, USUAL_ADAPTERS * USUAL_RANK * widths * model.dtype.itemsize)


class AdapterCache:
    """Loads adapters by digest, and evicts the least recently used above `limit` bytes."""

    def __init__(self, model: ModelFamily, store: Store, limit: int | None = None) -> None:
        self.model, self.store = model, store
        self.limit = default_limit(model) if limit is None else limit
        self.nbytes = 0
        self._held: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock, self._loading_style = threading.Lock(), threading.Lock()

    def __contains__(self, digest: str) -> bool:
        return digest in self._held

    def __getitem__(self, digest: str) -> LoadedAdapter:
        return self._get(digest, lambda: LoadedAdapter.of(self.store.adapter(digest), self.model))

    def sum_of(self, members: Mapping[str, LoadedAdapter]) -> Sum:
        """Sum some loaded adapters into one LoRA, without reading the store."""
        digests = tuple(sorted(members))
        if len(digests) == 1:
            return Sum(members[digests[0]].lora)
        return self._get(digests, lambda: Sum.of([members[digest].lora for digest in digests]))

    def style(self, name: str, file: Path) -> Style:
        """Load a style LoRA, again if its file changed. Raises BadRequest if it does not fit."""
        with self._loading_style:  # a job's images all ask at once, and a file may be large
            key = file, (found := file.stat()).st_mtime_ns, found.st_size
            return self._get(key, lambda: load_style(name, file, self.model))

    def _get(self, key: Hashable, make: Callable[[], Held]) -> Held:
        with self._lock:
            if key in self._held:
                self._held.move_to_end(key)
                return self._held[key]
        made = make()
        with self._lock:
            # One that can never fit must not push out all the rest on its way through.
            if made.nbytes <= self.limit and self._held.setdefault(key, made) is made:
                self.nbytes += made.nbytes
            while self.nbytes > self.limit:
                self.nbytes -= self._held.popitem(last=False)[1].nbytes
        return made
