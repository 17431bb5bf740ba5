"""A stored adapter, checked against the model and held on its device."""

import re
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dyme.concepts.segments import Span
from dyme.erasure.phrases import phrases_around
from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora
from dyme_adapters.adapter import Adapter
from dyme_adapters.errors import AdapterRefused


class LoadedAdapter:
    """An adapter's factors as tensors, and how strongly they act on a text."""

    def __init__(self, model: ModelFamily, name: str, lora: Lora) -> None:
        self.model, self.name, self.lora = model, name, dict(lora)
        self._values = [path for path in model.adapted_layers("v") if path in lora]
        if self._values:  # side by side, so that a response is one product and takes no copy
            downs = [lora[path].down for path in self._values]
            self._downs = pad_sequence(downs, batch_first=True)  # [layer, rank, width]
            for path, padded, down in zip(self._values, self._downs, downs, strict=True):
                self.lora[path] = Delta(padded[: len(down)], lora[path].up)
        self.nbytes = sum(matrix.nbytes for delta in lora.values() for matrix in delta)

    @classmethod
    def of(cls, adapter: Adapter, model: ModelFamily) -> "LoadedAdapter":
        """Load an adapter, refusing one that would run as a silent no-op, or as noise."""
        name = adapter.manifest.name
        if adapter.manifest.fingerprint != model.facts.fingerprint:
            raise AdapterRefused(f'The adapter for "{name}" was made for another model.')
        for path, (down, up) in adapter.layers.items():
            if path not in model.layers:
                raise AdapterRefused(
                    f'The adapter for "{name}" changes {path}, which is no layer of this model '
                    "that an adapter may change."
                )
            layer = model.layers[path]
            if (layer.out_features, layer.in_features) != (len(up), down.shape[1]):
                raise AdapterRefused(f'The adapter for "{name}" has the wrong shape at {path}.')
        lora = {
            path: Delta(*(torch.tensor(m, dtype=model.dtype, device=model.device) for m in factors))
            for path, factors in adapter.layers.items()
        }
        return cls(model, name, lora)

    def float32(self) -> Lora:
        return {path: Delta(down.float(), up.float()) for path, (down, up) in self.lora.items()}

    def response(self, states: Tensor) -> float | None:
        """The largest shift in any token's values, as a share of the shift in its own name's.

        `states` is one prompt's. None if the adapter leaves the values alone.
        """
        return float(self._shifts(states).max()) / self._own_shift if self._own_shift else None

    def whole_name_response(self, states: Tensor) -> float | None:
        """How fully a prompt triggers the adapter on every token of its name: the least share.

        A shared word gives a full `response`, as "Tom Cruise" does for Tom Hanks, but not this.
        """
        if not self._own_shift:
            return None
        reader, own = self.model.text.segments[0], self._own_codes
        own = own[:, reader.span][:, reader.start : int(reader.ends([self.name]))]
        weighted = own @ self._grams  # [layer, name's token, rank]
        along = (self._codes(states) @ weighted.mT).sum(0)  # [token, name's token]
        return float((along.amax(0) / (own * weighted).sum((0, 2)).clamp(min=1e-12)).min())

    def word_responses(self, prompt: str) -> dict[Span, float]:
        """The response to each word of `prompt`. Empty if the adapter leaves the values alone.

        In T5 a name reaches every token, so there each phrase is read without the others.
        """
        words = [word.span() for word in re.finditer(r"\w+(?:['’-]\w+)*", prompt)]
        if not words or not self._own_shift:
            return {}
        phrases = [(0, len(prompt))] if self.model.text.causal else phrases_around(prompt, words)
        found = dict.fromkeys(words, 0.0)
        for start, end in phrases:
            own = [word for word in words if start <= word[0] < end]
            edges = [prompt[start:at].rstrip() for word in own for at in word]
            found.update(zip(own, self._peaks(prompt[start:end], edges), strict=True))
        return found

    def responding_words(self, prompt: str, least: float) -> str:
        """The words around the prompt's strongest whose response is `least` or more, if any."""
        responses = self.word_responses(prompt)
        words, peaks = list(responses), list(responses.values())
        if max(peaks, default=0) < least:
            return ""
        first = last = peaks.index(max(peaks))
        while first and peaks[first - 1] >= least:
            first -= 1
        while last + 1 < len(peaks) and peaks[last + 1] >= least:
            last += 1
        return prompt[words[first][0] : words[last][1]]

    @cached_property
    def _own_shift(self) -> float:
        return float(self._sizes(self._own_codes).max()) if self._values else 0

    @cached_property
    def _own_codes(self) -> Tensor:
        return self._codes(self.model.text.encode([self.name]).states)

    def _peaks(self, text: str, edges: list[str]) -> list[float]:
        """The largest response in each word, given the text up to each word's start and end."""
        shifts, peaks = self._shifts(self.model.text.read(text).states) / self._own_shift, []
        for segment in self.model.text.segments:
            own, ends = shifts[segment.span].tolist(), segment.ends(edges).view(-1, 2).tolist()
            peaks.append([max(own[first:end], default=0) for first, end in ends])
        return [max(each) for each in zip(*peaks, strict=True)]

    def _shifts(self, states: Tensor) -> Tensor:
        """[token]: the norm of the adapter's change to each token's values, over all layers."""
        return self._sizes(self._codes(states))

    def _codes(self, states: Tensor) -> Tensor:
        """[layer, token, rank]: one prompt's states, after each value layer's down-projection."""
        return states[0].float() @ self._downs.float().mT

    def _sizes(self, codes: Tensor) -> Tensor:
        return (codes @ self._grams * codes).sum((0, 2)).clamp(min=0).sqrt()

    @cached_property
    def _grams(self) -> Tensor:
        """[layer, rank, rank]: the Gram matrices upᵀ·up, which give a shift's norm cheaply."""
        rank = self._downs.shape[1]
        ups = (self.lora[path].up.float() for path in self._values)
        padded = (torch.nn.functional.pad(up, (0, rank - up.shape[1])) for up in ups)
        return torch.stack([up.T @ up for up in padded])
