"""All that the engine and the trainer know of a model. Each family fills in what is its own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dyme.models.conditioning import Conditioning, Row, RowBatch
from dyme.models.decoder import Decoder
from dyme.models.lora import Lora
from dyme.models.schedulers import Schedulers
from dyme.models.text import Text, TextEncoder
from dyme.request import ModelFacts

PROJECTIONS = {"q": "to_q", "k": "to_k", "v": "to_v", "o": "to_out.0"}


class ModelFamily(ABC):
    """A loaded checkpoint, run on diffusers' own modules. Threads can share it."""

    facts: ModelFacts
    device: torch.device
    dtype: torch.dtype
    denoiser: Any
    """diffusers' U-Net or transformer."""
    text: TextEncoder
    decode: Decoder
    schedulers: Schedulers

    layers: Mapping[str, nn.Linear]
    """The denoiser's layers that an adapter may change, by path."""
    text_layers: Sequence[str]
    """Those of them that read only the prompt's token states."""
    pooled_layer: str | None
    """The one whose input starts with the prompt's pooled vector, if the model reads that."""
    cross_attention: Sequence[str]
    """The paths of the attention blocks in which the image reads the text."""

    @abstractmethod
    def __init__(self, pipeline: Any, facts: ModelFacts) -> None: ...

    @classmethod
    @abstractmethod
    def facts_of(cls, pipeline: Any) -> dict[str, Any]:
        """The fields of ModelFacts that the networks decide, or ValueError if they cannot run."""

    @abstractmethod
    def noise(self, seed: int | torch.Generator, width: int, height: int) -> Tensor:
        """Starting latents, [1, ...] in float32: those that diffusers draws from that CPU seed."""

    @abstractmethod
    def bind(
        self, rows: RowBatch, owners: Sequence[int] = (), seen: dict[str, Tensor] | None = None
    ) -> Conditioning:
        """Make the view of the denoiser that runs these rows.

        Rows with the same number in `owners` will be given the same latents and time. `seen` is
        told, by cross-attention block, what the block read of the image.
        """

    @abstractmethod
    def predict(self, latents: Tensor, times: Tensor, conditioning: Conditioning) -> Tensor:
        """One forward pass of [row, ...], in float32 on the way in and out whatever the dtype."""

    @property
    @abstractmethod
    def train_steps(self) -> int:
        """The number of noise levels that the model was trained on."""

    @abstractmethod
    def mix(self, times: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of the picture and of the noise in latents at those levels: [row, 1, ...]."""

    @abstractmethod
    def velocity(self, output: Tensor, latents: Tensor, times: Tensor) -> Tensor:
        """A prediction as a velocity, whose errors have one scale at every level, on any model."""

    def cross_attention_layers(self, projections: str) -> list[str]:
        """The paths of those projections, which are some of the letters q, k, v and o."""
        return [f"{b}.{PROJECTIONS[each]}" for b in self.cross_attention for each in projections]

    def row(self, text: Text, guidance: float) -> Row:
        """One prompt, with no adapter."""
        return Row(text, guidance, {p: self.layers[p](text.states[0]) for p in self.text_layers})

    def condition(
        self, text: Text, lora: Lora, seen: dict[str, Tensor] | None = None
    ) -> Conditioning:
        """A training batch, given adapters that are already stacked by row."""
        guidance = torch.full([len(text.states)], self.facts.guidance_scale, device=self.device)
        return self.bind(RowBatch(text, guidance.float(), lora), seen=seen)
