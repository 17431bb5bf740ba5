"""Reads one .safetensors or .gguf file. It holds only weights, so configs are its base model's."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from diffusers import DDIMScheduler
from diffusers.loaders.single_file_utils import (
    DIFFUSERS_DEFAULT_PIPELINE_PATHS,
    infer_diffusers_model_type,
)
from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError
from safetensors import safe_open

from dyme.models.formats import fp8, sd2
from dyme.models.formats.accounting import UNUSED, refuse_leftovers
from dyme.models.formats.folder import WITHOUT_T5, network_classes, read_folder, stored_variants
from dyme.models.formats.gguf_file import read_gguf
from dyme.models.formats.networks import Stored, build_network
from dyme.models.packed import IN_BLOCK, Packed

SUFFIXES = (".safetensors", ".gguf")
PIPELINES = {
    "v1": "StableDiffusionPipeline",
    "v2": "StableDiffusionPipeline",
    "inpainting": "StableDiffusionInpaintPipeline",
    "inpainting_v2": "StableDiffusionInpaintPipeline",
    "xl_inpaint": "StableDiffusionXLInpaintPipeline",
    "xl_base": "StableDiffusionXLPipeline",
    "playground-v2-5": "StableDiffusionXLPipeline",
    **dict.fromkeys(("sd3", "sd35_medium", "sd35_large"), "StableDiffusion3Pipeline"),
    **dict.fromkeys(("flux-dev", "flux-schnell"), "FluxPipeline"),
}
"""The class of pipeline, by diffusers' name for the layout of a file's keys."""
DENOISER = "model.diffusion_model."
PREFIXES = {
    DENOISER: "denoiser",
    "first_stage_model.": "vae",
    "vae.": "vae",
    "cond_stage_model.transformer.": "text_encoder",
    "cond_stage_model.model.": "text_encoder",
    "conditioner.embedders.0.transformer.": "text_encoder",
    "conditioner.embedders.0.model.": "text_encoder",
    "conditioner.embedders.1.model.": "text_encoder_2",
    "text_encoders.clip_l.transformer.": "text_encoder",
    "text_encoders.clip_g.transformer.": "text_encoder_2",
    "text_encoders.t5xxl.transformer.": "t5",
}
"""Maps the prefix of a tensor's key to the network that the tensor belongs to."""
REPOSITORIES = {"stable-diffusion-xl-turbo-v1": "stabilityai/sdxl-turbo"}
"""Base models by `modelspec.architecture`, for files whose keys do not identify them."""


def pipeline_of(file: Path) -> str:
    """The class of pipeline that the file's keys are for."""
    tensors, _ = open_file(file)
    if tensors and all("lora" in key or key.endswith(".alpha") for key in tensors):
        raise ValueError("it is a LoRA, and not a whole model.")
    if any(key.startswith("input_blocks.") for key in tensors):
        raise ValueError("it holds a U-Net alone, without its VAE and text encoders.")
    layout = infer_diffusers_model_type(tensors)
    if layout == "v1" and not any(key.startswith(f"{DENOISER}input_blocks.") for key in tensors):
        raise ValueError("it holds no denoiser whose keys dyme knows.")  # v1 is diffusers' fallback
    return PIPELINES.get(layout, f'"{layout}" checkpoint')


def read_single_file(file: Path, kind: Any, dtype: torch.dtype, beside: Path | None) -> Any:
    """Load a file as a pipeline of class `kind`, with configs from `beside` or its base model."""
    tensors, metadata = open_file(file)
    if beside:
        pipeline = _assemble(tensors, kind, dtype, str(beside))
    elif (layout := infer_diffusers_model_type(tensors)) in sd2.CHANNELS:
        overrides = {"unet": {"in_channels": sd2.CHANNELS[layout]}}
        given = {"tokenizer": sd2.tokenizer()}
        pipeline = _assemble(tensors, kind, dtype, str(sd2.CONFIGS), overrides, **given)
        sd2.set_variant(pipeline, tensors.keys())
    else:
        repository = DIFFUSERS_DEFAULT_PIPELINE_PATHS[layout]["pretrained_model_name_or_path"]
        repository = REPOSITORIES.get(metadata.get("modelspec.architecture", ""), repository)
        pipeline = _assemble(tensors, kind, dtype, repository)
    if "unet" in pipeline.components:
        # Merges inherit stale metadata, so a folder's own scheduler outranks it.
        _apply_markers(pipeline, tensors.keys(), {} if beside else metadata)
    return pipeline


def denoiser_bytes(file: Path, dtype: torch.dtype, in_fp8: bool) -> int:
    """The memory that the file's denoiser will take, from its tensors' shapes and types."""
    tensors, _ = open_file(file)
    others = tuple(PREFIXES.keys() - {DENOISER})
    is_unet = any("input_blocks." in key for key in tensors)  # A U-Net's fp8 is widened.

    def size(key: str, weight: torch.Tensor | Packed) -> int:
        if isinstance(weight, Packed):
            return weight.nbytes
        rounded = in_fp8 and weight.ndim == 2 and IN_BLOCK.search(key)
        is_fp8 = rounded or (weight.dtype in fp8.FP8.values() and not is_unet)
        return weight.numel() * (1 if is_fp8 else dtype.itemsize)

    own = (key for key in tensors if not key.startswith(others) and not UNUSED.search(key))
    return sum(size(key, tensors[key]) for key in own)


def open_file(file: Path) -> tuple[Stored, dict[str, str]]:
    """The file's tensors, which are mapped and not yet read, and its metadata.

    Raises an error if the file is cut short, or is in a format that dyme cannot read.
    """
    if file.suffix == ".gguf":
        tensors, metadata = read_gguf(file), dict[str, str]()
    else:
        with safe_open(file, "pt") as opened:
            metadata = opened.metadata() or {}
        fp8.require_readable(floats := safetensors.torch.load_file(file), metadata)
        tensors = dict(floats)
    # ComfyUI saves the scales of FLUX.1's norms as weights.
    norm = re.compile(r"(query|key)_norm\.weight$")
    return {norm.sub(r"\1_norm.scale", key): each for key, each in tensors.items()}, metadata


def _assemble(
    tensors: Stored,
    kind: Any,
    dtype: torch.dtype,
    base: str,
    overrides: dict[str, dict[str, Any]] | None = None,
    **given: Any,
) -> Any:
    """Build the networks that the file holds. A transformer's other parts come from `base`."""
    configs = _configs(base)
    classes = network_classes(configs)
    if classes.pop("safety_checker", None):
        given["safety_checker"] = None
    parts = _by_network(tensors, classes.keys())
    required = set(classes) if "unet" in classes else {"transformer"}
    if absent := required - parts.keys():
        raise ValueError(f"it has no weights for its {min(absent)}.")
    # Only a folder's T5 counts, so that what the hub's cache holds cannot change the model.
    has_t5 = "text_encoder_3" in parts or stored_variants(Path(base, "text_encoder_3"))
    if "text_encoder_3" in classes and "text_encoder" in parts and not has_t5:
        given |= WITHOUT_T5
    for name, own in parts.items():
        options = (overrides or {}).get(name, {})
        given[name] = build_network(classes[name], configs / name, own, dtype, **options)
    return read_folder(base if classes.keys() - given else str(configs), kind, dtype, given)


def _configs(base: str) -> Path:
    """The folder of the base model's configs and tokenizers, fetched if it is on the hub."""
    if Path(base).is_dir():
        return Path(base)
    try:
        return Path(snapshot_download(base, allow_patterns=["*.json", "*.txt", "*.model"]))
    except GatedRepoError as error:
        advice = "Accept its licence on the hub, and set HF_TOKEN."
        raise ValueError(f"its configs are in the gated repository {base}. {advice}") from error


def _by_network(tensors: Stored, names: Collection[str]) -> dict[str, Stored]:
    """Group a file's tensors by the network in `names` that owns each, and strip the prefixes."""
    roles = {
        "denoiser": "unet" if "unet" in names else "transformer",
        "t5": "text_encoder_3" if "text_encoder_3" in names else "text_encoder_2",
    }
    owners = {prefix: roles.get(role, role) for prefix, role in PREFIXES.items()}
    if not any(key.startswith(DENOISER) for key in tensors):
        owners[""] = roles["denoiser"]  # A transformer is often published with no prefix.
    parts, rest = dict[str, Stored](), dict(tensors)
    for prefix, name in owners.items():
        keys = [key for key in rest if key.startswith(prefix)]
        if name in names and name not in parts and not all(map(UNUSED.search, keys)):
            parts[name] = {key.removeprefix(prefix): rest.pop(key) for key in keys}
    refuse_leftovers("pipeline", rest)
    return parts


def _apply_markers(pipeline: Any, keys: Collection[str], metadata: Mapping[str, str]) -> None:
    """Give the scheduler the v-prediction and zero terminal SNR that a file declares."""
    scheduler, changes = pipeline.scheduler, dict[str, Any]()
    if "v_pred" in keys or metadata.get("modelspec.prediction_type") == "v":
        changes["prediction_type"] = "v_prediction"
    if "ztsnr" in keys:
        changes |= {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    if changes:
        kind = type(scheduler) if changes.keys() <= scheduler.config.keys() else DDIMScheduler
        pipeline.scheduler = kind.from_config(scheduler.config, **changes)
