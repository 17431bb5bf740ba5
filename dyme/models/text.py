"""Prompts to what a denoiser reads of them: token states, and a pooled vector."""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from dyme.models.styles import Styles, restyled

RECENT_PROMPTS = 64
TOKENIZED = ("input_ids", "attention_mask")


@dataclass(frozen=True)
class Text:
    """Prompts, as the denoiser reads them."""

    states: Tensor  # [prompt, token, width]
    pooled: Tensor  # [prompt, width]; SD 1 and 2 do not read it

    def __getitem__(self, prompts: list[int] | slice) -> "Text":
        return Text(self.states[prompts], self.pooled[prompts])


class TextReader:
    """One of a pipeline's text encoders, CLIP or T5, with its tokenizer. Threads can share it."""

    def __init__(self, pipeline: Any, suffix: str = "", limit: int = 0, offset: int = 0) -> None:
        self.name = f"text_encoder{suffix}"
        self.encoder = getattr(pipeline, self.name).requires_grad_(False)
        self.tokenizer = tokenizer = getattr(pipeline, f"tokenizer{suffix}")
        self.limit: int = limit or tokenizer.model_max_length
        self.span = slice(offset, offset + self.limit)
        """Where its tokens lie among a prompt's states."""
        # T5's `wo` layers overflow in float16, and it expects them in float32 then.
        for path, layer in self.encoder.named_modules():
            if path.endswith(".wo") and layer.weight.dtype == torch.float16:
                layer.float()
        self.causal = self.encoder.config.model_type != "t5"
        """Whether a token knows only those before it. In T5 each knows all, padding included."""
        self.start = int(self.causal)
        """The place of the first word, which in CLIP follows a start token."""
        # A textual inversion of several vectors is stored as the tokens X, X_1, X_2 and so on.
        inverted = any(token.endswith("_1") for token in tokenizer.get_added_vocab())
        self._expanded = inverted and getattr(pipeline, "maybe_convert_prompt", None)
        # A fast tokenizer keeps its padding and truncation between calls.
        self._lock = threading.Lock()

    def __call__(
        self, prompts: Sequence[str], tokens: int | None, masked: bool = False, **options: Any
    ) -> Any:
        """The encoder's output, for the first `tokens` tokens or for all."""
        padded = {"padding": "max_length", "max_length": self.limit, "truncation": True}
        batch = self._tokenized(prompts, **padded, return_tensors="pt")
        ids, mask = (batch[name][:, :tokens].to(self.encoder.device) for name in TOKENIZED)
        return self.encoder(ids, mask if masked else None, **options)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """In tokens, without the start and end tokens, and whatever the limit."""
        batch = self._tokenized(texts, add_special_tokens=False, verbose=False)
        return [len(ids) for ids in batch.input_ids]

    def ends(self, texts: Sequence[str]) -> Tensor:
        """For each text, the place in `span` of its end token, which follows its last word."""
        return (self.start + torch.tensor(self.lengths(texts))).clamp(max=self.limit - 1)

    def _tokenized(self, texts: Sequence[str], **options: Any) -> Any:
        with self._lock:
            texts = self._expanded(list(texts), self.tokenizer) if self._expanded else list(texts)
            return self.tokenizer(texts, **options)


class TextEncoder(ABC):
    """Encodes prompts as a pipeline's `encode_prompt` does, with many lengths in one batch.

    `segments` are those of the `readers` whose tokens lie end to end in a prompt's states.
    """

    def __init__(self, readers: Sequence[TextReader], segments: Sequence[TextReader]) -> None:
        self.readers, self.segments = readers, segments
        self.encoders = [reader.encoder for reader in readers]
        self.causal = all(segment.causal for segment in segments)
        self.limit, self.lengths = segments[-1].limit, segments[-1].lengths
        """Those of the segment that reads most of a prompt."""
        self.read = lru_cache(RECENT_PROMPTS)(lambda prompt: self.encode([prompt]))
        """Encodes one prompt. A job's images share theirs, and negative prompts recur."""
        self.length = lru_cache(RECENT_PROMPTS)(lambda prompt: self.lengths([prompt])[0])
        self.no_negative = self.encode([""])
        """What guidance pushes away from when there is no negative prompt."""

    def under(self, styles: Styles) -> "TextEncoder":
        """A view whose encoders are changed by those style LoRAs. It shares their weights."""
        if not any(style.encoders for style, _ in styles):
            return self
        instead: dict[int, Any] = {}
        for reader in self.readers:
            instead[id(reader)] = own = copy.copy(reader)
            instead[id(reader.encoder)] = own.encoder = restyled(reader.encoder, own.name, styles)
        view = copy.deepcopy(self, instead)
        view.read = lru_cache(RECENT_PROMPTS)(lambda prompt: view.encode([prompt]))
        if self.no_negative.states.any():  # SDXL's is zeros, whatever the encoders
            view.no_negative = view.read("")
        return view

    @abstractmethod
    def encode(self, prompts: Sequence[str], tokens: int | None = None) -> Text:
        """With `tokens`, the states after that many may be left out, where that is quicker."""
