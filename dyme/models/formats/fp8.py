"""Reads fp8 weights, plain or with ComfyUI's scales, and refuses every other quantisation."""

import json
import re
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from dyme.models.packed import Packed, widened

FP8 = {"float8_e4m3fn": torch.float8_e4m3fn, "float8_e5m2": torch.float8_e5m2}
SCALE = re.compile(r"\.(scale_weight|weight_scale)$")
"""The end of a weight scale's key, in ComfyUI's older and newer layouts."""
OTHER_FORMATS = {
    "quant_state.bitsandbytes__": "bitsandbytes NF4 or FP4",
    ".SCB": "bitsandbytes int8",
    ".qweight": "SVDQuant, GPTQ or AWQ",
    ".weight._data": "Quanto",
    ".weight_scale_2": "nvfp4",
}
"""Quantisations that dyme cannot read, by a fragment of a key that each one writes."""
MAX_UNSCALED = 200
"""An fp8 matrix with a value above this, in a file of scaled weights, has lost its scale.

Scaling takes a matrix's largest value to 448, or near it. T5-small's own largest is 69.
"""


def require_readable(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> None:
    """Raise ValueError, with the format's name, if the file is quantised to anything but fp8."""
    if found := next(_other_formats(tensors, metadata), None):
        raise ValueError(f"it is quantised as {found}, which dyme cannot read. Give fp8 or GGUF.")


def with_scales(tensors: Mapping[str, Tensor | Packed]) -> dict[str, Tensor | Packed]:
    """One network's tensors, with each fp8 or scaled one packed, together with its scale."""
    weights = dict(tensors)
    owners = {key: SCALE.sub(".weight", key) for key in tensors if SCALE.search(key)}
    scales = {owner: weights.pop(key) for key, owner in owners.items() if owner in tensors}
    for key, weight in weights.items():
        if isinstance(weight, Packed):
            continue
        if key in scales:
            scale = widened(scales[key], torch.float32).flatten().expand(len(weight))
            weights[key] = Packed(weight, scale.reshape(-1, *[1] * (weight.ndim - 1)))
        elif weight.dtype in FP8.values():
            weights[key] = Packed(weight)
            is_linear = weight.ndim == 2 and not re.search(r"shared\.|embed_tokens\.", key)
            if scales and is_linear and weight.float().abs().max() > MAX_UNSCALED:
                raise ValueError(f"its weights are scaled fp8, and {key} has lost its scale.")
    return weights


def _other_formats(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> Iterator[str]:
    layers = [*json.loads(metadata.get("_quantization_metadata", "{}")).get("layers", {}).values()]
    layers += [json.loads(bytes(v.tolist())) for k, v in tensors.items() if "comfy_quant" in k]
    for layer in layers:
        if layer["format"] not in FP8 or layer.get("convrot"):
            yield layer["format"] + " with ConvRot" * bool(layer.get("convrot"))
    yield from (name for part, name in OTHER_FORMATS.items() if any(part in k for k in tensors))
    for key, tensor in tensors.items():
        if key.endswith(".weight") and not tensor.is_floating_point():
            yield f"{tensor.dtype} in {key}".removeprefix("torch.")
        elif SCALE.search(key) and tensor.numel() > 1:
            weight = tensors.get(SCALE.sub(".weight", key), tensor)
            if tensor.shape not in (weight.shape[:1], (len(weight), 1)):
                yield f"block-scaled fp8 in {key}"
