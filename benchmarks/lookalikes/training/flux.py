"""A model of FLUX.1 schnell's kind, on the U-Net's pictures and autoencoder.

Its transformer, T5 and CLIP learn together from the flow-matching loss alone. No caption is ever
left out, so it has no unconditional prediction.
"""

import json
import re
import shutil
from dataclasses import astuple
from pathlib import Path
from typing import Any

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, FluxPipeline, FluxTransformer2DModel
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPTextConfig, CLIPTextModel, T5Config, T5EncoderModel, T5Tokenizer

from benchmarks.lookalikes import MODEL
from benchmarks.lookalikes.catalogue import subjects
from benchmarks.lookalikes.training.autoencoder import cell_latents
from benchmarks.lookalikes.training.scenes import Scenes
from benchmarks.small_models.autoencoder import CHANNELS
from benchmarks.small_models.folders import write_tokenizer
from benchmarks.small_models.loop import fit
from benchmarks.small_models.posterior import expected_latents
from benchmarks.small_models.sprites import lay_out

TOKENS, PIECES, WIDTH, POOLED = 32, 4000, 64, 32
DEFAULTS = {"steps": 8, "width": 96, "height": 96, "max_sequence_length": TOKENS}
INDEX = {
    "_class_name": "FluxPipeline",
    "scheduler": ["diffusers", "FlowMatchEulerDiscreteScheduler"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "text_encoder_2": ["transformers", "T5EncoderModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
    "tokenizer_2": ["transformers", "T5Tokenizer"],
    "transformer": ["diffusers", "FluxTransformer2DModel"],
    "vae": ["diffusers", "AutoencoderKL"],
}
GRID, BATCH = 3, 48
COUNTS = (4, 22, 30, 22, 14, 8)


def write_t5_tokenizer(folder: Path) -> T5Tokenizer:
    """T5's commonest pieces and single letters, and those that it spells the catalogue with."""
    whole = T5Tokenizer.from_pretrained("google-t5/t5-small")
    spelt = {piece for each in subjects() for piece in whole.tokenize(" ".join(astuple(each)))}
    pieces = json.loads(whole.backend_tokenizer.to_str())["model"]["vocab"]
    kept = [
        (piece, score)
        for rank, (piece, score) in enumerate(pieces)
        if rank < PIECES or piece in spelt or (len(piece) == 1 and piece.isascii())
    ]
    T5Tokenizer(kept, extra_ids=0, model_max_length=512).save_pretrained(folder)
    return T5Tokenizer.from_pretrained(folder)


def networks(clip_words: Any, t5_words: Any) -> nn.ModuleDict:
    transformer = FluxTransformer2DModel(
        in_channels=4 * CHANNELS,
        num_layers=2,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=5,
        joint_attention_dim=WIDTH,
        pooled_projection_dim=POOLED,
        axes_dims_rope=(8, 4, 4),
    )
    clip = CLIPTextConfig(
        vocab_size=len(clip_words),
        hidden_size=POOLED,
        intermediate_size=2 * POOLED,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=TOKENS,
        bos_token_id=clip_words.bos_token_id,
        eos_token_id=clip_words.eos_token_id,
    )
    sizes = {"d_model": WIDTH, "d_ff": 96, "d_kv": 16, "num_heads": 4, "num_layers": 2}
    t5 = T5EncoderModel(
        T5Config(vocab_size=len(t5_words), feed_forward_proj="gated-gelu", dropout_rate=0, **sizes)
    )
    nn.init.normal_(t5.shared.weight, std=0.3)
    parts = {"transformer": transformer, "text_encoder": CLIPTextModel(clip), "text_encoder_2": t5}
    return nn.ModuleDict(parts)


def train(folder: Path, checkpoint: Path, steps: int = 1600) -> None:
    clip_words = write_tokenizer(folder / "tokenizer", TOKENS, PIECES)
    t5_words = write_t5_tokenizer(folder / "tokenizer_2")
    parts, cells, scenes = networks(clip_words, t5_words), cell_latents(), Scenes(4, clip_words)
    transformer, clip, t5 = parts.values()
    places = FluxPipeline._prepare_latent_image_ids(1, GRID, GRID, "cpu", torch.float32)

    def packed(latents: Tensor) -> Tensor:
        return FluxPipeline._pack_latents(latents, *latents.shape)

    def loss() -> Tensor:
        batch = scenes.batch(BATCH, GRID, GRID, COUNTS)
        captions = [re.sub(r" ([,.'])", r"\1", caption) for caption in batch.captions]
        ids = t5_words(captions, padding="max_length", max_length=TOKENS).input_ids
        whole = torch.tensor([len(each) == TOKENS for each in ids])
        clean = lay_out(cells, batch.backdrops, batch.layouts)[whole]
        sigma = 0.04 + 0.96 * torch.rand(len(clean), 1, 1, 1) ** 0.6  # layout is the hard part
        noisy = torch.lerp(clean, torch.randn_like(clean), sigma)
        variance = sigma**2 + (1 - sigma) ** 2
        power = (1 - sigma) ** 2 / variance
        expected = expected_latents(noisy / variance.sqrt(), power, cells, batch.mentions[whole])
        states = t5(torch.tensor([each for each in ids if len(each) == TOKENS]))[0]
        inputs = packed(noisy), states, clip(batch.ids[whole]).pooler_output, sigma.flatten()
        output = transformer(*inputs, places, torch.zeros(TOKENS, 3)).sample
        return functional.mse_loss(output, packed((noisy - expected) / sigma))

    fit(parts, loss, steps, 4e-3, checkpoint)
    for name, part in parts.items():
        part.half().save_pretrained(folder / name)
    FlowMatchEulerDiscreteScheduler(shift=2.0).save_pretrained(folder / "scheduler")
    shutil.copytree(MODEL / "vae", folder / "vae", dirs_exist_ok=True)
    vae = json.loads((MODEL / "vae" / "config.json").read_text()) | {"shift_factor": 0.0}
    for name, record in {"vae/config": vae, "model_index": INDEX, "dyme": DEFAULTS}.items():
        (folder / f"{name}.json").write_text(json.dumps(record, indent=2) + "\n")
