"""Reads a diffusion transformer's GGUF file, from ComfyUI-GGUF or stable-diffusion.cpp."""

from pathlib import Path

import torch
from diffusers.quantizers.gguf.utils import SUPPORTED_GGUF_QUANT_TYPES
from gguf import GGMLQuantizationType, GGUFReader
from torch import Tensor

from dyme.models.packed import Packed, widened

FLOATS = {
    GGMLQuantizationType.F32: torch.float32,
    GGMLQuantizationType.F16: torch.float16,
    GGMLQuantizationType.BF16: torch.bfloat16,
}
ORIGINAL_SHAPE = "comfy.gguf.orig_shape."
"""The prefix of the field that gives the shape of a tensor that was reshaped to fill blocks."""


def read_gguf(file: Path) -> dict[str, Tensor | Packed]:
    """Map the file's tensors. diffusers' own reader copies them all, even to list their keys."""
    try:
        reader = GGUFReader(file, "c")
    except (IndexError, ValueError) as error:
        raise ValueError(f"it is not a whole GGUF file ({error}). Download it again.") from error
    tensors: dict[str, Tensor | Packed] = {}
    for each in reader.tensors:
        data, kind = torch.from_numpy(each.data), each.tensor_type
        if kind not in (*FLOATS, *SUPPORTED_GGUF_QUANT_TYPES):
            known = ", ".join(sorted(known.name for known in SUPPORTED_GGUF_QUANT_TYPES))
            raise ValueError(f"its {each.name} is quantised as {kind.name}. dyme reads {known}.")
        tensor = data.view(FLOATS[kind]) if kind in FLOATS else Packed(data, ggml_type=kind)
        if shape := reader.get_field(ORIGINAL_SHAPE + each.name):
            tensor = widened(tensor, torch.float32).reshape(shape.contents())
        if each.name.endswith("pos_embed") and len(tensor.shape) == 2:
            # SD3's table of positions has a first axis of length one, which ggml drops.
            tensor = widened(tensor, torch.float32)[None]
        tensors[each.name] = tensor
    return tensors
