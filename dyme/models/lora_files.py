"""Reads a LoRA that another tool saved: a peft folder, or a diffusers or kohya file."""

import math
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import safetensors
import torch
from diffusers.utils import convert_unet_state_dict_to_peft

from dyme.models.family import ModelFamily
from dyme_adapters.adapter import Factors
from dyme_adapters.peft_format import paired, read_peft, reading, scaling

FACTOR = re.compile(r"[._](?:lora_A|down|(?P<up>lora_B|up))(\.default)?\.weight$")
DENOISER = re.compile(r"^(unet|transformer)\.")
ENCODER = re.compile(r"text_encoder(_\d)?\.")
IN_ENCODERS = {
    **{f".to_{each}.": f".{each}_proj." for each in "qkv"},
    ".to_out.0.": ".out_proj.",
    ".lora_linear_layer.down": ".lora_A",
    ".lora_linear_layer.up": ".lora_B",
}
"""A text encoder's own names for what diffusers' converters call otherwise."""


def read_lora(path: Path, model: ModelFamily) -> dict[str, Factors]:
    """A LoRA that changes only the denoiser, as an adapter does."""
    changes = read_changes(path, model)
    with reading(path):
        if key := next(filter(ENCODER.match, changes), None):
            raise ValueError(f"it changes a text encoder ({key}), and would run only in part")
    return changes


def read_changes(path: Path, model: ModelFamily) -> dict[str, Factors]:
    """Every change that the LoRA makes, with its alpha folded in.

    Each is under its layer's path in the denoiser, or under a text encoder's name and the path.
    """
    if path.is_dir():
        return read_peft(path)
    with reading(path):
        stored = _outputs_stored(path)
        tensors, alphas, metadata = model.convert_lora(path)
        arrays = {
            key: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
            for key, tensor in _as_peft(tensors).items()
        }
        if sum(array.size for key, array in arrays.items() if ".lora_B." in key) < stored:
            raise ValueError(
                "diffusers cannot convert all its layers, so it would run only in part"
            )
        if metadata:
            return paired(arrays, partial(_scale_in, metadata))
        by_layer = {
            re.sub(r"(\.lora_A\.weight)?\.alpha$", "", DENOISER.sub("", key)): float(alpha)
            for key, alpha in _as_peft(alphas or {}).items()
        }
        return paired(arrays, lambda layer, rank: by_layer.get(layer, rank) / rank)


def _as_peft(tensors: Mapping[str, Any]) -> dict[str, Any]:
    converted = {}
    for key, tensor in convert_unet_state_dict_to_peft(tensors).items():
        for old, new in IN_ENCODERS.items() if ENCODER.match(key) else ():
            key = key.replace(old, new)
        converted[key] = tensor
    return converted


def _scale_in(metadata: Mapping[str, Any], layer: str, rank: int) -> float:
    """diffusers saves the LoraConfig of each network, with its name before every key."""
    own = found[0] if (found := ENCODER.match(layer)) else ""
    config = {
        DENOISER.sub("", key).removeprefix(own): value
        for key, value in metadata.items()
        if key.startswith(own)
    }
    return scaling(config, layer.removeprefix(own), rank) if "lora_alpha" in config else 1


def _outputs_stored(file: Path) -> int:
    """The size of all its up-projections. A converter may split them, or drop some unannounced."""
    with safetensors.safe_open(file, "pt") as stored:  # diffusers would go on to unpickle it
        shapes = {key: stored.get_slice(key).get_shape() for key in stored.keys()}  # noqa: SIM118
    factors = {key: FACTOR.search(key) for key in shapes if not key.endswith(".alpha")}
    if other := next((key for key, factor in factors.items() if not factor), None):
        raise ValueError(f"it holds {other}, which is no LoRA factor, and would run only in part")
    return sum(math.prod(shapes[key]) for key, factor in factors.items() if factor and factor["up"])
