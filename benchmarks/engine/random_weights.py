"""Seeded models and adapters that draw nothing, and cost what trained ones cost."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import open_clip
import safetensors.torch
import torch
from diffusers import (
    AutoencoderKL,
    StableDiffusionPipeline,
    StableDiffusionXLPipeline,
    UNet2DConditionModel,
)
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

from benchmarks.engine.shapes import FEW_WORDS, Shape
from dyme import demo
from dyme.erasure.selection import Target
from dyme.models.family import ModelFamily
from dyme.models.loading import FAMILIES
from dyme.request import ModelFacts
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.store import Store


def random_pipeline(shape: Shape, seed: int = 0) -> Any:
    torch.manual_seed(seed)
    first, *second = (CLIPTextConfig(**options) for options in shape.text_encoders)
    parts = {
        "unet": UNet2DConditionModel(**shape.unet).eval(),
        "vae": AutoencoderKL(**shape.vae).eval(),
        "text_encoder": CLIPTextModel(first).eval(),
        "tokenizer": clip_tokenizer(first),
        "scheduler": getattr(diffusers, shape.scheduler_class).from_config(shape.scheduler),
    }
    if second:
        encoder = CLIPTextModelWithProjection(second[0]).eval()
        return StableDiffusionXLPipeline(
            **parts, text_encoder_2=encoder, tokenizer_2=clip_tokenizer(second[0], pad_token="!")
        )
    return StableDiffusionPipeline(
        **parts, safety_checker=None, feature_extractor=None, requires_safety_checker=False
    )


def family_of(pipeline: Any, **facts: Any) -> ModelFamily:
    """Runs a pipeline as it stands, with no fingerprint taken and no scheduler tried."""
    family = FAMILIES[type(pipeline).__name__]
    own = {"token_limit": 512} | family.facts_of(pipeline) | facts
    return family(pipeline, ModelFacts("random", "random", **own))


def random_judge(name: str, folder: Path) -> Path:
    """Save one of open_clip's architectures, with random weights, as a folder for --judge."""
    torch.manual_seed(0)
    folder.mkdir(parents=True)
    weights = open_clip.create_model(name).state_dict()
    safetensors.torch.save_file(weights, folder / "open_clip_model.safetensors")
    config = {"model_cfg": open_clip.get_model_config(name), "preprocess_cfg": {}}
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    return folder


def random_adapter(
    model: ModelFamily,
    name: str,
    layers: Sequence[str] | None = None,
    rank: int = 8,
    strength: float = 0.5,
) -> Adapter:
    """Seeded by `name`. Each change in weight is about `strength` times a fresh layer's weight."""
    rng, factors = np.random.default_rng(list(name.encode())), {}
    for path in layers or model.adapted_layers("vo"):
        outputs, inputs = model.layers[path].weight.shape
        down = rng.standard_normal((rank, inputs), np.float32) / (3 * inputs) ** 0.5
        up = rng.standard_normal((outputs, rank), np.float32) * strength / rank**0.5
        factors[path] = Factors(down.astype(np.float16), up.astype(np.float16))
    return Adapter(Manifest(name.lower(), name, model.facts.fingerprint, "composed"), factors)


def stored(adapter: Adapter, store: Store) -> Target:
    return Target(adapter.manifest.concept, adapter.manifest.name, store.put_adapter(adapter))


def clip_tokenizer(encoder: CLIPTextConfig, **options: str) -> CLIPTokenizer:
    folder = demo.JUDGE if encoder.vocab_size == FEW_WORDS else demo.MODEL / "tokenizer"
    return CLIPTokenizer.from_pretrained(folder, model_max_length=77, **options)
