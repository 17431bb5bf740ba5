"""Reads a LoRA that another tool saved: a peft folder, or a diffusers or kohya file."""

import math
import re
from functools import partial
from pathlib import Path

import safetensors
import torch
from diffusers.utils import convert_unet_state_dict_to_peft

from dyme.models.family import ModelFamily
from dyme_adapters.adapter import Factors
from dyme_adapters.peft_format import paired, read_peft, reading, scaling

FACTOR = re.compile(r"[._](?:lora_A|down|(?P<up>lora_B|up))(\.default)?\.weight$")
DENOISER = re.compile(r"^(unet|transformer)\.")


def read_lora(path: Path, model: ModelFamily) -> dict[str, Factors]:
    """Every change that the LoRA makes, by the denoiser's layer, with its alpha folded in."""
    if path.is_dir():
        return read_peft(path)
    with reading(path):
        stored = _outputs_stored(path)
        tensors, alphas, metadata = model.convert_lora(path)
        arrays = {
            key: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
            for key, tensor in convert_unet_state_dict_to_peft(tensors).items()
        }
        if key := next((key for key in arrays if key.startswith("text_encoder")), None):
            raise ValueError(f"it changes a text encoder ({key}), and would run only in part")
        if sum(array.size for key, array in arrays.items() if ".lora_B." in key) < stored:
            raise ValueError(
                "diffusers cannot convert all its layers, so it would run only in part"
            )
        if metadata:
            config = {DENOISER.sub("", key): value for key, value in metadata.items()}
            return paired(arrays, partial(scaling, config))
        by_layer = {
            re.sub(r"(\.lora_A\.weight)?\.alpha$", "", DENOISER.sub("", key)): float(alpha)
            for key, alpha in convert_unet_state_dict_to_peft(alphas or {}).items()
        }
        return paired(arrays, lambda layer, rank: by_layer.get(layer, rank) / rank)


def _outputs_stored(file: Path) -> int:
    """The size of all its up-projections. A converter may split them, or drop some unannounced."""
    with safetensors.safe_open(file, "pt") as stored:  # diffusers would go on to unpickle it
        shapes = {key: stored.get_slice(key).get_shape() for key in stored.keys()}  # noqa: SIM118
    factors = {key: FACTOR.search(key) for key in shapes if not key.endswith(".alpha")}
    if other := next((key for key, factor in factors.items() if not factor), None):
        raise ValueError(f"it holds {other}, which is no LoRA factor, and would run only in part")
    return sum(math.prod(shapes[key]) for key, factor in factors.items() if factor and factor["up"])
