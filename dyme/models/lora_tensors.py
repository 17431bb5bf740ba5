"""Reads a LoRA's factors from a safetensors file or a peft folder, whichever tool wrote it."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
from torch import Tensor

from dyme_adapters.adapter import Factors
from dyme_adapters.peft_format import PEFT_PREFIX, WEIGHTS, read_config, scaling

KEY = re.compile(
    r"(?P<name>.+?)(?:[._]lora(?:_linear_layer)?)?[._](?P<role>A|B|down|up)(?:\.default)?\.weight"
    r"|(?P<scaled>.+)\.alpha"
)
ROLES = {"A": "down", "B": "up", None: "alpha"}
"""Maps peft's A and B to the down and up factors. A key with neither is an alpha."""


def read_factors(path: Path) -> dict[str, Factors]:
    """Each layer's factors, with its alpha folded in, under the name that the file gives it.

    Raises ValueError if the file holds anything else.
    """
    config = read_config(path) if path.is_dir() else None
    layers = defaultdict[str, dict[str, Tensor]](dict)
    with safetensors.safe_open(path / WEIGHTS if config else path, "pt") as file:
        config = config or json.loads((file.metadata() or {}).get("lora_adapter_metadata", "{}"))
        for key in file.keys():  # noqa: SIM118
            tensor = file.get_tensor(key)
            # A pipeline that saves a PeftModel puts the network's name before peft's prefix.
            if found := KEY.fullmatch(key.replace(PEFT_PREFIX, "", 1)):
                role = ROLES.get(found["role"], found["role"])
                if layers[found["name"] or found["scaled"]].setdefault(role, tensor) is not tensor:
                    raise ValueError(f"it holds {key} twice, under two names")
            # ComfyUI's extracted LoRAs list the biases and norms that did not change, as zeros.
            elif not key.endswith((".diff", ".diff_b")) or tensor.float().any():
                raise ValueError(
                    f"it holds {key}, which is no LoRA factor, and would run only in part"
                )
    return {name: _factors(name, layers[name], config) for name in sorted(layers)}


def _factors(name: str, tensors: Mapping[str, Tensor], config: Mapping[str, Any]) -> Factors:
    if lacking := [side for side in Factors._fields if side not in tensors]:
        raise ValueError(f"it has no lora_{lacking[0]} factor for {name}")
    down, up, alpha = tensors["down"], tensors["up"], tensors.get("alpha")
    if not (down.is_floating_point() and up.is_floating_point()):
        raise ValueError(f"its factors for {name} are quantized to integers")
    if min(down.dim(), up.dim()) < 2 or not 0 < len(down) == up.shape[1]:
        raise ValueError(f"its two factors for {name} differ in rank")
    if alpha is not None and alpha.numel() != 1:
        raise ValueError(f"its alpha for {name} is not one number")
    rank = len(down)
    scale = _configured_scale(config, name, rank) if alpha is None else float(alpha) / rank
    # A scaled factor is widened first, since a small alpha would underflow in float16.
    return Factors(_array(down), _array(up if scale == 1 else up.float() * scale))


def _configured_scale(config: Mapping[str, Any], name: str, rank: int) -> float:
    """The scale that a saved LoraConfig gives the layer, or 1 if there is none."""
    # A pipeline saves a LoraConfig for each network, with that network's name before each key.
    network, _, layer = name.partition(".")
    if f"{network}.lora_alpha" in config:
        own = {key.removeprefix(f"{network}."): value for key, value in config.items()}
        return scaling(own, layer, rank)
    return scaling(config, name, rank) if "lora_alpha" in config else 1


def _array(tensor: Tensor) -> np.ndarray:
    """A NumPy copy, which outlives the file. bfloat16 and float8 are widened to float32."""
    dtype = torch.float16 if tensor.dtype == torch.float16 else torch.float32
    return tensor.to(dtype, copy=True).numpy()
