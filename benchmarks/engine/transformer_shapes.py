"""The shapes of FLUX.1 and SD3, as what differs from each class's defaults, with random weights."""

from dataclasses import dataclass, replace
from typing import Any

import diffusers
import torch
from transformers import (
    CLIPTextConfig,
    CLIPTextModel,
    CLIPTextModelWithProjection,
    T5Config,
    T5EncoderModel,
    T5Tokenizer,
)

from benchmarks import lookalikes
from benchmarks.engine.random_weights import clip_tokenizer
from benchmarks.engine.shapes import FEW_WORDS, SDXL, Options, small

VAE = SDXL.vae | {"latent_channels": 16, "use_quant_conv": False, "use_post_quant_conv": False}
T5_XXL = {
    "d_model": 4096,
    "d_ff": 10240,
    "num_heads": 64,
    "num_layers": 24,
    "feed_forward_proj": "gated-gelu",
}


@dataclass(frozen=True)
class TransformerShape:
    transformer: Options
    vae: Options
    clips: tuple[Options, ...]
    """One for FLUX.1, and two for SD3."""
    t5: Options
    scheduler: Options


FLUX_DEV = TransformerShape(
    transformer={"guidance_embeds": True},
    vae=VAE | {"scaling_factor": 0.3611, "shift_factor": 0.1159},
    clips=SDXL.text_encoders[:1],
    t5=T5_XXL,
    scheduler={"shift": 3.0, "use_dynamic_shifting": True},
)
FLUX_SCHNELL = replace(FLUX_DEV, transformer={}, scheduler={})
SD3 = TransformerShape(
    transformer={
        "num_layers": 24,
        "num_attention_heads": 24,
        "caption_projection_dim": 1536,
        "pos_embed_max_size": 192,
    },
    vae=VAE | {"scaling_factor": 1.5305, "shift_factor": 0.0609},
    clips=SDXL.text_encoders,
    t5=T5_XXL,
    scheduler={"shift": 3.0},
)
TRANSFORMERS = {"flux-dev": FLUX_DEV, "flux-schnell": FLUX_SCHNELL, "sd3": SD3}


def shallow(shape: TransformerShape, blocks: int = 1) -> TransformerShape:
    """The true widths, with three blocks for each of `blocks`. The text encoders have one layer.

    A third of FLUX.1's are double blocks, as in the whole model.
    """
    flux = len(shape.clips) == 1
    counts = {"num_layers": blocks, "num_single_layers": 2 * blocks}
    return replace(
        shape,
        transformer=shape.transformer | (counts if flux else {"num_layers": 3 * blocks}),
        clips=tuple(clip | {"num_hidden_layers": 1} for clip in shape.clips),
        t5=shape.t5 | {"num_layers": 1},
    )


def tiny(shape: TransformerShape) -> TransformerShape:
    """The same family, some ten thousand times smaller, for pictures of about 64×64."""
    like, width = small(SDXL, FEW_WORDS), 40 * len(shape.clips)
    sizes = {"num_layers": 2, "attention_head_dim": 16, "num_attention_heads": 2}
    sizes |= {"joint_attention_dim": width, "pooled_projection_dim": 32 * len(shape.clips)}
    own: Options = {"num_single_layers": 1, "axes_dims_rope": (4, 6, 6)}
    if len(shape.clips) == 2:
        own = {"caption_projection_dim": 32, "sample_size": 8, "pos_embed_max_size": 12}
    t5 = {"d_model": width, "d_ff": 32, "d_kv": 8, "num_heads": 2, "num_layers": 1}
    return replace(
        shape,
        transformer=shape.transformer | sizes | own,
        vae=like.vae
        | {name: shape.vae[name] for name in shape.vae if "quant" in name}
        | {name: shape.vae[name] for name in ("latent_channels", "scaling_factor", "shift_factor")},
        clips=like.text_encoders[: len(shape.clips)],
        t5=shape.t5 | t5 | {"vocab_size": 4200},
    )


def random_transformer(shape: TransformerShape, seed: int = 0) -> Any:
    """Its diffusers pipeline."""
    torch.manual_seed(seed)
    flux = len(shape.clips) == 1
    denoiser = diffusers.FluxTransformer2DModel if flux else diffusers.SD3Transformer2DModel
    parts = {
        "transformer": denoiser(**shape.transformer).eval(),
        "vae": diffusers.AutoencoderKL(**shape.vae).eval(),
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(**shape.scheduler),
    }
    clip = CLIPTextModel if flux else CLIPTextModelWithProjection
    configs = [CLIPTextConfig(**options) for options in shape.clips]
    readers = [(clip(config), clip_tokenizer(config)) for config in configs]
    words = T5Tokenizer.from_pretrained(lookalikes.FLUX / "tokenizer_2")
    readers.append((T5EncoderModel(T5Config(**shape.t5)), words))
    for suffix, (encoder, tokenizer) in zip(("", "_2", "_3"), readers, strict=False):
        parts |= {f"text_encoder{suffix}": encoder.eval(), f"tokenizer{suffix}": tokenizer}
    return (diffusers.FluxPipeline if flux else diffusers.StableDiffusion3Pipeline)(**parts)
