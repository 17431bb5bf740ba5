"""Adapters as the folders that peft saves and loads. diffusers loads an exported one too."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from dyme_adapters.adapter import Adapter, Manifest
from dyme_adapters.errors import AdapterRefused

CONFIG, WEIGHTS, MANIFEST = "adapter_config.json", "adapter_model.safetensors", "dyme.json"
DIFFUSERS_WEIGHTS = "pytorch_lora_weights.safetensors"
FORMAT = 1
UNET_PARTS = ("down_blocks.", "mid_block.", "up_blocks.", "add_embedding.")
PEFT_PREFIX = "base_model.model."


def export_adapter(adapter: Adapter, folder: Path) -> None:
    """Write a folder for `pipe.load_lora_weights` and for `PeftModel.from_pretrained`."""
    ranks = {layer: len(factors.down) for layer, factors in adapter.layers.items()}
    rank = max(ranks.values())
    other_ranks = {layer: each for layer, each in ranks.items() if each != rank}
    config = {
        "peft_type": "LORA",
        "target_modules": sorted(ranks),
        "r": rank,
        "lora_alpha": rank,  # peft scales by alpha / r
        "rank_pattern": other_ranks,
        "alpha_pattern": other_ranks,
    }
    folder.mkdir(parents=True, exist_ok=True)
    denoiser = "unet." if min(ranks).startswith(UNET_PARTS) else "transformer."
    for file, prefix in {WEIGHTS: PEFT_PREFIX, DIFFUSERS_WEIGHTS: denoiser}.items():
        tensors = {
            f"{prefix}{layer}.lora_{side}.weight": np.ascontiguousarray(matrix)
            for layer, factors in adapter.layers.items()
            for side, matrix in zip("AB", factors, strict=True)
        }
        (folder / file).write_bytes(safetensors.numpy.save(tensors, {"format": "pt"}))
    for name, record in {
        CONFIG: config,
        MANIFEST: {"format": FORMAT, **asdict(adapter.manifest)},
    }.items():
        (folder / name).write_text(json.dumps(record, indent=2) + "\n")


def read_config(folder: Path) -> dict[str, Any]:
    """The LoraConfig in a folder that peft saved."""
    config = {**json.loads((folder / CONFIG).read_bytes())}
    if config["peft_type"] != "LORA" or config.get("use_dora"):
        raise ValueError("it is not a plain LoRA, which is all that dyme runs")
    if "lora_alpha" not in config:
        raise ValueError(f"its {CONFIG} has no lora_alpha")
    return config


def read_manifest(folder: Path) -> Manifest:
    """What an exported folder erases, and on which model."""
    with reading(folder):
        record = {**json.loads((folder / MANIFEST).read_bytes())}
        if (version := record.pop("format")) != FORMAT:
            raise ValueError(f"{MANIFEST} has format {version}. Upgrade dyme to read it")
        return Manifest(**record)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a LoRA's files into a refusal that names them."""
    try:
        yield
    except (AdapterRefused, OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise AdapterRefused(f"{path} cannot be imported: {cause}.") from error


def scaling(config: Mapping[str, Any], layer: str, rank: int) -> float:
    """What peft multiplies a layer's change by, under that LoraConfig."""
    patterns = (config.get("alpha_pattern") or {}).items()
    alphas = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", layer))
    alpha = next(alphas, config["lora_alpha"])
    return float(alpha / (math.sqrt(rank) if config.get("use_rslora") else rank))
