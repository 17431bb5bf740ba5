"""Writes trained networks and tokenizers as the folders that diffusers and open_clip read."""

import json
from pathlib import Path

import open_clip
import safetensors.torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from open_clip.tokenizer import SimpleTokenizer
from transformers import CLIPTokenizer

BYTE_TOKENS = 512
INDEX = {
    "_class_name": "StableDiffusionPipeline",
    "scheduler": ["diffusers", "DDIMScheduler"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
    "unet": ["diffusers", "UNet2DConditionModel"],
    "vae": ["diffusers", "AutoencoderKL"],
    "feature_extractor": [None, None],
    "safety_checker": [None, None],
    "requires_safety_checker": False,
}
START, END = "<|startoftext|>", "<|endoftext|>"


def write_tokenizer(folder: Path, limit: int, merges: int | None = None) -> CLIPTokenizer:
    """Save CLIP's tokenizer, whole or cut to its first `merges`, and load it."""
    clip = SimpleTokenizer()
    pairs = list(clip.bpe_ranks)[:merges]
    tokens = [*list(clip.encoder)[: BYTE_TOKENS + len(pairs)], START, END]
    config = {"tokenizer_class": "CLIPTokenizer", "model_max_length": limit, "pad_token": END}
    numbered = {token: number for number, token in enumerate(tokens)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {
        "vocab.json": json.dumps(numbered, ensure_ascii=False, separators=(",", ":")),
        "merges.txt": "\n".join(["#version: 0.2", *map(" ".join, pairs), ""]),
        "tokenizer_config.json": json.dumps(config),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    return CLIPTokenizer.from_pretrained(folder)


def save_pipeline(
    folder: Path, unet: UNet2DConditionModel, schedule: DDIMScheduler, defaults: dict[str, float]
) -> None:
    unet.half().save_pretrained(folder / "unet")
    schedule.save_pretrained(folder / "scheduler")
    (folder / "model_index.json").write_text(json.dumps(INDEX, indent=2) + "\n")
    (folder / "dyme.json").write_text(json.dumps(defaults, indent=2) + "\n")


def save_judge(
    folder: Path, clip: open_clip.CLIP, config: dict[str, object], resize_mode: str
) -> None:
    pixels = {"mean": [0.5] * 3, "std": [0.5] * 3, "resize_mode": resize_mode}
    text = json.dumps({"model_cfg": config, "preprocess_cfg": pixels}, indent=2)
    (folder / "open_clip_config.json").write_text(text + "\n")
    safetensors.torch.save_file(clip.half().state_dict(), folder / "open_clip_model.safetensors")
