"""Adapters as the folders that peft saves and loads."""

import json
import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.errors import AdapterRefused

CONFIG, WEIGHTS, MANIFEST = "adapter_config.json", "adapter_model.safetensors", "dyme.json"
FORMAT = 1
_KEY = re.compile(r"(?:base_model\.model\.)?(?:unet\.)?(?P<layer>.+)\.lora_(?P<side>[AB])\.weight")


def export_adapter(adapter: Adapter, folder: Path) -> None:
    """`PeftModel.from_pretrained(unet, folder)` loads it. dyme's manifest goes beside it."""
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
    tensors = {
        f"base_model.model.{layer}.lora_{side}.weight": np.ascontiguousarray(matrix)
        for layer, factors in adapter.layers.items()
        for side, matrix in zip("AB", factors, strict=True)
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(tensors, {"format": "pt"}))
    for name, record in {
        CONFIG: config,
        MANIFEST: {"format": FORMAT, **asdict(adapter.manifest)},
    }.items():
        (folder / name).write_text(json.dumps(record, indent=2) + "\n")


def import_adapter(folder: Path, manifest: Manifest | None = None) -> Adapter:
    """`manifest` says what the adapter erases, on which model, where the folder does not."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        if config["peft_type"] != "LORA" or config.get("use_dora"):
            raise AdapterRefused(f"{folder} is not a plain LoRA, which is all that dyme runs.")
        sides: dict[str, dict[str, NDArray[Any]]] = {}
        for key, tensor in safetensors.deserialize((folder / WEIGHTS).read_bytes()):
            if not (match := _KEY.fullmatch(key)):
                raise AdapterRefused(f"{folder / WEIGHTS} holds {key}, which is no LoRA factor.")
            sides.setdefault(match["layer"], {})[match["side"]] = _array(**tensor)
        layers = {
            layer: Factors(pair["A"], pair["B"] * _scaling(config, layer, len(pair["A"])))
            for layer, pair in sorted(sides.items())
        }
        return Adapter(manifest or _manifest(folder), layers)
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise AdapterRefused(f"{folder} cannot be read as a peft adapter: {cause}.") from error


def _manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():
        raise AdapterRefused(f"{folder} does not say which concept it erases. Name the concept.")
    record = {**json.loads((folder / MANIFEST).read_bytes())}
    if (version := record.pop("format")) != FORMAT:
        raise AdapterRefused(f"{folder / MANIFEST} has format {version}. Upgrade dyme to read it.")
    return Manifest(**record)


def _array(dtype: str, shape: list[int], data: bytes) -> NDArray[Any]:
    if dtype == "BF16":  # numpy has no such type. It is the upper half of a float32.
        return (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").reshape(shape)
    return np.frombuffer(data, {"F16": "<f2", "F32": "<f4", "F64": "<f8"}[dtype]).reshape(shape)


def _scaling(config: dict[str, Any], layer: str, rank: int) -> float:
    patterns = (config.get("alpha_pattern") or {}).items()
    alphas = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", layer))
    alpha = next(alphas, config["lora_alpha"])
    return float(alpha / (math.sqrt(rank) if config.get("use_rslora") else rank))
