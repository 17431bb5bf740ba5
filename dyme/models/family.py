"""The interface through which the engine and the trainer use any model family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from dyme.models import speedups
from dyme.models.conditioning import Conditioning, Row, RowBatch
from dyme.models.decoder import Decoder
from dyme.models.deep_features import DeepFeatures
from dyme.models.lora import Lora
from dyme.models.options import Half
from dyme.models.schedulers import Schedulers
from dyme.models.text import Text, TextEncoder
from dyme.request import ModelFacts

PROJECTIONS = {"q": "to_q", "k": "to_k", "v": "to_v", "o": "to_out.0"}
CHECKPOINTING_SIDE = 32
"""Training uses gradient checkpointing if the latents' shorter side has this many positions."""
Predict = Callable[[Tensor, Tensor, Conditioning], Tensor]


class Output(NamedTuple):
    """What a forward pass gives for each of its rows."""

    predictions: Tensor  # [row, channel, y, x]
    features: Tensor  # [row, ...]


class ModelFamily(ABC):
    """A loaded checkpoint, run on diffusers' own modules. Threads can share it."""

    half: ClassVar[Half]
    """The family's default dtype on a GPU, to which weights are also rounded for a fingerprint."""
    deep_features: ClassVar[DeepFeatures]
    text_class: ClassVar[type]
    """The family's `TextEncoder`, which takes a pipeline and the sequence length of any T5."""
    decode: Decoder
    reads_mask = False
    """Whether the denoiser is for inpainting, with channels for a mask and a masked picture."""

    layers: Mapping[str, nn.Linear]
    """The denoiser's layers that an adapter may change, by path."""
    text_layers: Sequence[str]
    """The paths of the layers whose only input is the prompt's token states."""
    pooled_layer: str | None
    """The path of the layer that reads the prompt's pooled embedding, if the model has one."""
    cross_attention: Sequence[str]
    """The paths of the cross-attention blocks. FLUX and SD3 have none."""

    def __init__(self, pipeline: Any, facts: ModelFacts) -> None:
        """Take ownership of a diffusers pipeline, and freeze its networks."""
        self.denoiser: Any = pipeline.components.get("unet") or pipeline.transformer
        """The diffusers U-Net or transformer that denoises latents."""
        self.device: torch.device = self.denoiser.device
        self.dtype: torch.dtype = self.denoiser.dtype
        for network in (self.denoiser, pipeline.vae):
            network.requires_grad_(False)
        if min(facts.width, facts.height) >= CHECKPOINTING_SIDE * pipeline.vae_scale_factor:
            self.denoiser.enable_gradient_checkpointing()
        self.text: TextEncoder = self.text_class(pipeline, facts.token_limit)
        if speedups.mkl_is_slow():
            for network in (self.denoiser, pipeline.vae, *self.text.encoders):
                speedups.use_onednn(network)
        self.facts = replace(facts, token_limit=self.text.limit)
        self.schedulers = self.schedulers_of(pipeline)

    @classmethod
    @abstractmethod
    def facts_of(cls, pipeline: Any) -> dict[str, Any]:
        """Read a pipeline's sizes and limits as ModelFacts fields. ValueError if it cannot run."""

    @classmethod
    def schedulers_of(cls, pipeline: Any) -> Schedulers:
        return Schedulers(pipeline.scheduler)

    def noise(self, seed: int | torch.Generator, width: int, height: int) -> Tensor:
        """Sample [1, channel, y, x] starting latents, as diffusers does from a CPU generator."""
        generator = torch.Generator().manual_seed(seed) if isinstance(seed, int) else seed
        scale = self.decode.scale
        shape = (1, self.decode.vae.config.latent_channels, height // scale, width // scale)
        return torch.randn(shape, generator=generator, dtype=self.dtype).float().to(self.device)

    @abstractmethod
    def bind(
        self, rows: RowBatch, owners: Sequence[int] = (), seen: dict[str, Tensor] | None = None
    ) -> Conditioning:
        """Make a view of the denoiser in which each of `rows` runs with its own adapters.

        Rows with the same number in `owners` will be given the same latents and timestep. If `seen`
        is given, each pass stores in it the image input of every cross-attention block.
        """

    @abstractmethod
    def predict(self, latents: Tensor, times: Tensor, conditioning: Conditioning) -> Tensor:
        """Run the denoiser once on a batch. Inputs and outputs are float32 whatever its dtype."""

    def full_pass(
        self,
        latents: Tensor,
        times: Tensor,
        conditioning: Conditioning,
        predict: Predict | None = None,
    ) -> Output:
        """Run `predict`, or a compiled form of it, and keep each row's deep features."""
        kept: list[Tensor] = []
        view = self.deep_features.recording(conditioning.denoiser, kept)
        predictions = (predict or self.predict)(
            latents, times, replace(conditioning, denoiser=view)
        )
        return Output(predictions, *kept)

    def shallow_pass(
        self, latents: Tensor, times: Tensor, conditioning: Conditioning, features: Tensor
    ) -> Output:
        """Run `predict` on the given deep features, without the layers that would make them."""
        view = self.deep_features.shallow(conditioning.denoiser, features)
        return Output(self.predict(latents, times, replace(conditioning, denoiser=view)), features)

    def with_blank_context(self, latents: Tensor) -> Tensor:
        """Pad latents for an inpainting U-Net that has no input picture, with a full mask."""
        return latents

    @abstractmethod
    def times(self, depths: Tensor) -> Tensor:
        """The timesteps at `depths`, which run from 0 for pure noise to 1 for a clean picture."""

    @abstractmethod
    def mix(self, times: Tensor) -> tuple[Tensor, Tensor]:
        """The signal and noise coefficients of latents at those timesteps, each [row, 1, 1, 1]."""

    @abstractmethod
    def velocity(self, output: Tensor, latents: Tensor, times: Tensor) -> Tensor:
        """Convert the denoiser's output to a v-prediction, whose scale suits every timestep."""

    def adapted_layers(self, projections: str) -> list[str]:
        """The layers that training adapts: cross-attention's `projections`, or the text layers."""
        return self.cross_attention_layers(projections) or list(self.text_layers)

    def cross_attention_layers(self, projections: str) -> list[str]:
        """The paths of cross-attention's `projections`, given as letters among q, k, v and o."""
        return [f"{b}.{PROJECTIONS[each]}" for b in self.cross_attention for each in projections]

    def row(self, text: Text, guidance: float) -> Row:
        """Make a batch row for one encoded prompt, with no adapters."""
        return Row(text, guidance, {p: self.layers[p](text.states[0]) for p in self.text_layers})

    def condition(
        self, text: Text, lora: Lora, seen: dict[str, Tensor] | None = None
    ) -> Conditioning:
        """Bind a training batch of prompts to `lora`, whose factors are already stacked by row."""
        guidance = torch.full([len(text.states)], self.facts.guidance_scale, device=self.device)
        return self.bind(RowBatch(text, guidance.float(), lora), seen=seen)
