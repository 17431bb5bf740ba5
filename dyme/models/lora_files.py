"""Reads a LoRA that another tool saved: a peft folder, or a diffusers or kohya file."""

from functools import partial
from pathlib import Path
from typing import Any

import safetensors
import torch
from diffusers.loaders import StableDiffusionLoraLoaderMixin
from diffusers.utils import convert_unet_state_dict_to_peft

from dyme_adapters.adapter import Factors
from dyme_adapters.peft_format import paired, read_peft, reading, scaling


def read_lora(path: Path, unet_config: Any) -> dict[str, Factors]:
    """Every change that the LoRA makes, by the U-Net's layer, with its alpha folded in.

    kohya numbers SDXL's blocks in one row, and `unet_config` says where each of those is.
    """
    if path.is_dir():
        return read_peft(path)
    with reading(path):
        with safetensors.safe_open(path, "pt") as file:  # diffusers would go on to unpickle it
            stored = [key for key in file.keys() if not key.endswith(".alpha")]  # noqa: SIM118
        tensors, alphas, metadata = StableDiffusionLoraLoaderMixin.lora_state_dict(
            str(path), unet_config=unet_config, use_safetensors=True, return_lora_metadata=True
        )
        if any("dora_scale" in key for key in stored) or len(tensors) < len(stored):
            raise ValueError("it is not a plain LoRA of one U-Net, and would run only in part")
        if key := next((key for key in tensors if key.startswith("text_encoder")), None):
            raise ValueError(f"it changes a text encoder ({key}), and would run only in part")
        arrays = {
            key: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
            for key, tensor in convert_unet_state_dict_to_peft(tensors).items()
        }
        if metadata:
            config = {key.removeprefix("unet."): value for key, value in metadata.items()}
            return paired(arrays, partial(scaling, config))
        alphas = convert_unet_state_dict_to_peft(alphas or {})
        return paired(
            arrays, lambda layer, rank: alphas.get(f"unet.{layer}.lora_A.weight.alpha", rank) / rank
        )
