"""Prompts to the token states that cross-attention reads, by one text encoder or by SDXL's two."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

RECENT_PROMPTS = 64


@dataclass(frozen=True)
class Text:
    states: Tensor  # [prompt, token, width]
    pooled: Tensor  # [prompt, width]; only SDXL's U-Net reads it

    def __getitem__(self, prompts: list[int] | slice) -> "Text":
        return Text(self.states[prompts], self.pooled[prompts])


class TextEncoder:
    def __init__(self, pipeline: Any) -> None:
        self.paired = hasattr(pipeline, "text_encoder_2")
        suffixes = ("", "_2") if self.paired else ("",)
        self.tokenizers = [getattr(pipeline, f"tokenizer{suffix}") for suffix in suffixes]
        self.encoders = [getattr(pipeline, f"text_encoder{suffix}") for suffix in suffixes]
        self.limit: int = self.tokenizers[0].model_max_length
        # A fast tokenizer keeps its padding and truncation between calls.
        self._lock = threading.Lock()
        self.read = lru_cache(RECENT_PROMPTS)(self._read)
        """One prompt, and its length. A job's images share theirs, and negative prompts recur."""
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
                batch = tokenizer(
                    list(prompts), padding="max_length", truncation=True, max_length=self.limit
                )
            ids = torch.tensor(batch.input_ids, device=encoder.device)[:, :tokens]
            output = encoder(ids, output_hidden_states=self.paired)
            states.append(output.hidden_states[-2] if self.paired else output.last_hidden_state)
        pooled = output.text_embeds if self.paired else output.pooler_output
        return Text(torch.cat(states, dim=-1), pooled)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """In tokens, without the start and end tokens, and whatever the limit."""
        with self._lock:
            batch = self.tokenizers[0](list(texts), add_special_tokens=False, verbose=False)
        return [len(ids) for ids in batch.input_ids]

    def _read(self, prompt: str) -> tuple[Text, int]:
        return self.encode([prompt]), self.lengths([prompt])[0]
