"""All that the engine and the trainer know of a model. Each family fills in what is its own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from dyme.models.conditioning import Conditioning, Row, RowBatch
from dyme.models.decoder import Decoder
from dyme.models.lora import Lora
from dyme.models.options import Half
from dyme.models.schedulers import Schedulers
from dyme.models.text import Text, TextEncoder
from dyme.request import ModelFacts

PROJECTIONS = {"q": "to_q", "k": "to_k", "v": "to_v", "o": "to_out.0"}
RECOMPUTED_FROM = 32
"""Latent positions along a side. From here, training computes activations again and keeps few."""


class ModelFamily(ABC):
    """A loaded checkpoint, run on diffusers' own modules. Threads can share it."""

    half: ClassVar[Half]
    """The dtype that it runs in on a GPU, and that its weights are rounded to for a fingerprint."""
    decode: Decoder
    reads_mask = False
    """An inpainting checkpoint's denoiser reads a mask and a masked picture after the latents."""

    layers: Mapping[str, nn.Linear]
    """The denoiser's layers that an adapter may change, by path."""
    text_layers: Sequence[str]
    """Those of them that read only the prompt's token states."""
    pooled_layer: str | None
    """The one whose input starts with the prompt's pooled vector, if the model reads that."""
    cross_attention: Sequence[str]
    """The paths of the attention blocks in which the image reads the text, if it has such."""

    def __init__(self, pipeline: Any, facts: ModelFacts) -> None:
        """It takes over `pipeline`."""
        self.denoiser: Any = pipeline.components.get("unet") or pipeline.transformer
        """diffusers' U-Net or transformer."""
        self.device: torch.device = self.denoiser.device
        self.dtype: torch.dtype = self.denoiser.dtype
        for network in (self.denoiser, pipeline.vae):
            network.requires_grad_(False)
        if min(facts.width, facts.height) >= RECOMPUTED_FROM * pipeline.vae_scale_factor:
            self.denoiser.enable_gradient_checkpointing()
        self.text = self.text_of(pipeline, facts.token_limit)
        self.facts = replace(facts, token_limit=self.text.limit)
        self.schedulers = self.schedulers_of(pipeline, self.device)

    @classmethod
    @abstractmethod
    def facts_of(cls, pipeline: Any) -> dict[str, Any]:
        """The fields of ModelFacts that the networks decide, or ValueError if they cannot run."""

    @classmethod
    @abstractmethod
    def text_of(cls, pipeline: Any, limit: int) -> TextEncoder:
        """What encodes its prompts. `limit` is the tokens that T5 reads, if it has T5."""

    @classmethod
    def schedulers_of(cls, pipeline: Any, device: torch.device) -> Schedulers:
        return Schedulers(pipeline.scheduler, device)

    def noise(self, seed: int | torch.Generator, width: int, height: int) -> Tensor:
        """Starting latents, [1, channel, y, x] in float32, as diffusers draws from a CPU seed."""
        generator = torch.Generator().manual_seed(seed) if isinstance(seed, int) else seed
        scale = self.decode.scale
        shape = (1, self.decode.vae.config.latent_channels, height // scale, width // scale)
        return torch.randn(shape, generator=generator, dtype=self.dtype).float().to(self.device)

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

    def with_blank_context(self, latents: Tensor) -> Tensor:
        """Latents with all the denoiser's channels: a missing inpainting mask covers everything."""
        return latents

    @abstractmethod
    def times(self, depths: Tensor) -> Tensor:
        """The noise levels that lie those shares of the way from noise to a picture."""

    @abstractmethod
    def mix(self, times: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of the picture and of the noise in latents at those levels: [row, 1, ...]."""

    @abstractmethod
    def velocity(self, output: Tensor, latents: Tensor, times: Tensor) -> Tensor:
        """A prediction as a velocity, whose errors have one scale at every level, on any model."""

    def adapted_layers(self, projections: str) -> list[str]:
        """Where a recipe puts an adapter: those projections, or else where the text enters."""
        return self.cross_attention_layers(projections) or list(self.text_layers)

    @property
    def original_denoiser(self) -> Any:
        """The denoiser with all of diffusers' own layers, which a style LoRA may change."""
        return self.denoiser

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
