"""Builds one network from a single file's tensors, which have their publisher's own keys."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from accelerate import init_empty_weights
from diffusers.loaders.single_file_model import SINGLE_FILE_LOADABLE_CLASSES
from diffusers.loaders.single_file_utils import (
    DIFFUSERS_TO_LDM_MAPPING,
    LDM_UNET_KEY,
    convert_open_clip_checkpoint,
)
from torch import Tensor, nn

from dyme.models.formats import fp8
from dyme.models.formats.accounting import UNUSED, refuse_leftovers, require_weights
from dyme.models.packed import Packed, block_layers, pack, widened

Tensors = dict[str, Tensor]
Stored = dict[str, Tensor | Packed]
PROJECTION = "text_projection.weight"
GUIDANCE_PROJECTION = "time_embedding.cond_proj.weight"
"""The key of an LCM's guidance embedding. It has no original name, so files use diffusers'."""


def build_network(
    network: Any, part: Path, stored: Stored, dtype: torch.dtype, **overrides: Any
) -> nn.Module:
    """Build the class `network` from a file's tensors and the config in the folder `part`.

    The quantised matrices of a transformer or a text encoder stay packed.
    """
    stored = fp8.with_scales(stored)
    if issubclass(network, transformers.PreTrainedModel):
        tensors = {key: widened(each, dtype) for key, each in stored.items()}
        built, missing, unexpected = _text_encoder(network, part, tensors, dtype)
        for path in block_layers(built):
            if isinstance(weight := stored.get(f"{path}.weight"), Packed):
                pack(built, path, weight)
    else:
        if GUIDANCE_PROJECTION in stored:
            overrides["time_cond_proj_dim"] = stored[GUIDANCE_PROJECTION].shape[1]
        with init_empty_weights():
            built = network.from_config(network.load_config(part) | overrides).eval()
        missing, unexpected = _fill(built, part.name, stored, dtype)
    require_weights(part.name, missing)
    refuse_leftovers(part.name, unexpected)
    return built


def _fill(network: Any, name: str, stored: Stored, dtype: torch.dtype) -> tuple[Any, Any]:
    """Give an empty diffusers network its weights. Return the missing and the unexpected keys."""
    packed, tensors = list[Packed](), Tensors()
    for key, each in stored.items():
        if isinstance(each, Packed) and name == "transformer" and len(each.shape) == 2:
            # A converter only splits and reorders rows, so it is given [matrix, row] numbers.
            number, rows = torch.tensor([len(packed)]), torch.arange(each.shape[0])
            tensors[key] = torch.cartesian_prod(number, rows)
            packed.append(each)
        else:
            tensors[key] = widened(each, dtype)
    own = network.state_dict().keys()
    if len(own & tensors.keys()) < len(own) / 2:  # Some files have diffusers' keys already.
        tensors = _with_diffusers_keys(network, name, tensors)
    for key in own & tensors.keys():
        if (numbers := tensors[key]).dtype == torch.int64:
            del tensors[key]
            pack(network, key.removesuffix(".weight"), packed[numbers[0, 0]][numbers[:, 1]])
    tensors = {key: each.contiguous() for key, each in tensors.items()}
    return network.load_state_dict(tensors, strict=False, assign=True)


def _with_diffusers_keys(network: Any, name: str, tensors: Tensors) -> Tensors:
    """Rename tensors with diffusers' converter, and refuse any that it silently drops."""
    convert = SINGLE_FILE_LOADABLE_CLASSES[type(network).__name__]["checkpoint_mapping_fn"]
    prefix = LDM_UNET_KEY if name == "unet" else ""
    original = {prefix + k: tensors.pop(k) for k in list(tensors) if k != GUIDANCE_PROJECTION}
    try:
        converted = convert(checkpoint=original, config=network.config)
    except KeyError as error:
        require_weights(name, error.args)
    # A converter either takes a tensor out of the dictionary, or hands on a view of it.
    used = {tensor.data_ptr() for tensor in converted.values()}
    refuse_leftovers(name, (key for key, each in original.items() if each.data_ptr() not in used))
    return converted | tensors


def _text_encoder(
    network: Any, part: Path, tensors: Tensors, dtype: torch.dtype
) -> tuple[nn.Module, set[str], set[str]]:
    """Load a text encoder by `from_pretrained`. Also return its missing and unexpected keys."""
    config = network.config_class.from_pretrained(part)
    if "token_embedding.weight" in tensors:
        tensors = _from_open_clip(tensors, config)
    used = {
        key: each
        for key, each in tensors.items()
        # A merge may hold CLIP under its older keys too. diffusers reads the newer ones.
        if not UNUSED.search(key) and f"text_model.{key}" not in tensors
    }
    if network is transformers.CLIPTextModelWithProjection:
        # SD3 does not project CLIP-L's output. ComfyUI saves a matrix there that it never reads.
        if part.name == "text_encoder":
            used[PROJECTION] = torch.eye(config.hidden_size)
        elif PROJECTION in tensors:
            used[PROJECTION] = tensors[PROJECTION]
    built, report = network.from_pretrained(
        None, config=config, state_dict=used, dtype=dtype, output_loading_info=True
    )
    return built, report["missing_keys"], report["unexpected_keys"]


def _from_open_clip(tensors: Tensors, config: Any) -> Tensors:
    """Rename OpenCLIP's keys to transformers', and drop the last layer, which SD 2 never reads."""
    last = f"transformer.resblocks.{config.num_hidden_layers}."
    kept = {key: each for key, each in tensors.items() if not key.startswith(last)}
    known = DIFFUSERS_TO_LDM_MAPPING["openclip"]["layers"].values()
    others = {k: v for k, v in kept.items() if k not in known and not k.startswith("transformer.")}
    return others | convert_open_clip_checkpoint(SimpleNamespace(config=config), kept, prefix="")
