"""Encodes prompts as the token states and pooled embedding that a denoiser reads."""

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

CACHED_PROMPTS = 64
"""The size of the LRU caches of encoded prompts and of their token counts."""
TOKENIZED = ("input_ids", "attention_mask")


@dataclass(frozen=True)
class Text:
    """A batch of encoded prompts: their token states and pooled embeddings."""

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
        """The positions of this encoder's tokens in the joined states. SD3 puts T5 after CLIP."""
        # T5's `wo` layers overflow in float16, and it expects them in float32 then.
        for path, layer in self.encoder.named_modules():
            if path.endswith(".wo") and layer.weight.dtype == torch.float16:
                layer.float()
        self.causal = self.encoder.config.model_type != "t5"
        """Whether attention is causal, as in CLIP. In T5 each token sees all, padding included."""
        self.start = int(self.causal)
        """The position of the first word's token: 1 after CLIP's start token, and 0 in T5."""
        # A textual inversion of several vectors is stored as the tokens X, X_1, X_2 and so on.
        inverted = any(token.endswith("_1") for token in tokenizer.get_added_vocab())
        self._expanded = inverted and getattr(pipeline, "maybe_convert_prompt", None)
        # A fast tokenizer keeps its padding and truncation between calls.
        self._lock = threading.Lock()

    def __call__(
        self, prompts: Sequence[str], tokens: int | None, masked: bool = False, **options: Any
    ) -> Any:
        """Tokenise and encode prompts, padded to the limit and cut to `tokens` if it is given."""
        padded = {"padding": "max_length", "max_length": self.limit, "truncation": True}
        batch = self._tokenized(prompts, **padded, return_tensors="pt")
        ids, mask = (batch[name][:, :tokens].to(self.encoder.device) for name in TOKENIZED)
        return self.encoder(ids, mask if masked else None, **options)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """Count each text's tokens, without the start and end tokens and without truncation."""
        batch = self._tokenized(texts, add_special_tokens=False, verbose=False)
        return [len(ids) for ids in batch.input_ids]

    def ends(self, texts: Sequence[str]) -> Tensor:
        """The position of each text's end token, among this encoder's own tokens."""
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
        """The token limit and the token counter of the encoder that reads the longest prompts."""
        self.read = lru_cache(CACHED_PROMPTS)(lambda prompt: self.encode([prompt]))
        """Encodes one prompt through an LRU cache, since a job's images share their prompts."""
        self.length = lru_cache(CACHED_PROMPTS)(lambda prompt: self.lengths([prompt])[0])
        self.no_negative = self.encode([""])
        """The unconditional text for CFG, used when a request has no negative prompt."""

    def under(self, styles: Styles) -> "TextEncoder":
        """Make a view of this encoder with style LoRAs applied. It shares the weights."""
        if not any(style.encoders for style, _ in styles):
            return self
        instead: dict[int, Any] = {}
        for reader in self.readers:
            instead[id(reader)] = own = copy.copy(reader)
            instead[id(reader.encoder)] = own.encoder = restyled(reader.encoder, own.name, styles)
        view = copy.deepcopy(self, instead)
        view.read = lru_cache(CACHED_PROMPTS)(lambda prompt: view.encode([prompt]))
        if self.no_negative.states.any():  # SDXL's is zeros, whatever the encoders
            view.no_negative = view.read("")
        return view

    @abstractmethod
    def encode(self, prompts: Sequence[str], tokens: int | None = None) -> Text:
        """Encode a batch of prompts. With `tokens`, later states may be left out to save time."""
