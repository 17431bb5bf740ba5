"""Prompts to the token states that cross-attention reads, by one text encoder or by SDXL's two."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

RECENT_PROMPTS = 64
TOKENIZED = ("input_ids", "attention_mask")


@dataclass(frozen=True)
class Text:
    """Prompts, as the denoiser reads them."""

    states: Tensor  # [prompt, token, width]
    pooled: Tensor  # [prompt, width]; only SDXL's U-Net reads it

    def __getitem__(self, prompts: list[int] | slice) -> "Text":
        return Text(self.states[prompts], self.pooled[prompts])


class TextEncoder:
    """Encodes prompts as the pipeline's `encode_prompt` does, with many lengths in one batch."""

    def __init__(self, pipeline: Any) -> None:
        self.paired = hasattr(pipeline, "text_encoder_2")
        suffixes = ("", "_2") if self.paired else ("",)
        self.tokenizers = [getattr(pipeline, f"tokenizer{suffix}") for suffix in suffixes]
        self.encoders = [getattr(pipeline, f"text_encoder{suffix}") for suffix in suffixes]
        # A textual inversion of several vectors is stored as the tokens X, X_1, X_2 and so on.
        inverted = any(t.endswith("_1") for each in self.tokenizers for t in each.get_added_vocab())
        self._expanded = pipeline.maybe_convert_prompt if inverted else lambda texts, _: texts
        self.limit: int = self.tokenizers[0].model_max_length
        # A fast tokenizer keeps its padding and truncation between calls.
        self._lock = threading.Lock()
        self.read = lru_cache(RECENT_PROMPTS)(lambda prompt: self.encode([prompt]))
        """Encodes one prompt. A job's images share theirs, and negative prompts recur."""
        self.length = lru_cache(RECENT_PROMPTS)(lambda prompt: self.lengths([prompt])[0])
        empty = self.encode([""])
        zeroed = pipeline.config.get("force_zeros_for_empty_prompt")
        self.no_negative = Text(empty.states * 0, empty.pooled * 0) if zeroed else empty
        """What guidance pushes away from when there is no negative prompt."""

    @torch.no_grad()
    def encode(self, prompts: Sequence[str], tokens: int | None = None) -> Text:
        """The encoders are causal, so the first `tokens` states can be had for less."""
        states = []
        for tokenizer, encoder in zip(self.tokenizers, self.encoders, strict=True):
            with self._lock:
                texts = self._expanded(list(prompts), tokenizer)
                batch = tokenizer(texts, padding="max_length", truncation=True, return_tensors="pt")
            ids, mask = (batch[name][:, :tokens].to(encoder.device) for name in TOKENIZED)
            masked = not self.paired and getattr(encoder.config, "use_attention_mask", False)
            output = encoder(ids, mask if masked else None, output_hidden_states=self.paired)
            states.append(output.hidden_states[-2] if self.paired else output.last_hidden_state)
        pooled = output.text_embeds if self.paired else output.pooler_output
        return Text(torch.cat(states, dim=-1), pooled)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """In tokens, without the start and end tokens, and whatever the limit."""
        with self._lock:
            expanded = self._expanded(list(texts), self.tokenizers[0])
            batch = self.tokenizers[0](expanded, add_special_tokens=False, verbose=False)
        return [len(ids) for ids in batch.input_ids]
