"""Loads a checkpoint as a `ModelFamily`, on a device and with its sampling defaults."""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch import nn

from dyme import demo
from dyme.errors import BadRequest
from dyme.models.borrowed import borrow
from dyme.models.checkpoint import BadModel, pipeline_name, read_defaults, read_pipeline
from dyme.models.device import choose_device, choose_dtype
from dyme.models.family import ModelFamily
from dyme.models.fingerprint import fingerprint, in_fp8
from dyme.models.flux import Flux
from dyme.models.options import LoadOptions, Weights
from dyme.models.packed import block_layers
from dyme.models.placement import place
from dyme.models.stable_diffusion import StableDiffusion
from dyme.models.stable_diffusion_3 import StableDiffusion3
from dyme.request import ModelFacts, Request
from dyme_adapters.errors import DymeError

FAMILIES: dict[str, type[ModelFamily]] = {
    "StableDiffusionPipeline": StableDiffusion,
    "StableDiffusionImg2ImgPipeline": StableDiffusion,
    "StableDiffusionInpaintPipeline": StableDiffusion,
    "StableDiffusionXLPipeline": StableDiffusion,
    "StableDiffusionXLImg2ImgPipeline": StableDiffusion,
    "StableDiffusionXLInpaintPipeline": StableDiffusion,
    "LatentConsistencyModelPipeline": StableDiffusion,
    "StableDiffusion3Pipeline": StableDiffusion3,
    "StableDiffusion3Img2ImgPipeline": StableDiffusion3,
    "StableDiffusion3InpaintPipeline": StableDiffusion3,
    "FluxPipeline": Flux,
    "FluxImg2ImgPipeline": Flux,
    "FluxInpaintPipeline": Flux,
}
"""The model family for each supported class of diffusers pipeline."""
CALL_DEFAULTS = {
    "num_inference_steps": "steps",
    "guidance_scale": "guidance_scale",
    "max_sequence_length": "token_limit",
}
"""Maps arguments of a diffusers pipeline's call to the ModelFacts fields for their defaults."""
FINGERPRINTED = ("unet", "transformer", "text_encoder")
"""Prefixes of the pipeline components whose weights are hashed, since adapters depend on them."""


def supported_pipeline(source: str) -> str:
    """The checkpoint's class of pipeline. Raises BadModel before any weights are downloaded."""
    return _supported(source, pipeline_name(source))


def load_model(source: str, options: LoadOptions | None = None) -> ModelFamily:
    """Load "demo", a hub id, a diffusers folder or a single .safetensors or .gguf file."""
    options = options or LoadOptions()
    device = choose_device(options.device, cpu_will_do=source in demo.BUNDLED)
    _require_fp8(options, device)
    half = FAMILIES[name := supported_pipeline(source)].half
    dtype = choose_dtype(options.dtype, device, half)
    defaults = read_defaults(source) | options.defaults
    # Any other rounding than the fingerprint's own waits until that has been taken.
    exact = dtype if dtype == getattr(torch, half) else torch.float32
    pipeline = read_pipeline(source, name, exact)
    return _model(source, pipeline, device, dtype, options.weights, defaults)


def borrow_model(pipeline: Any, options: LoadOptions) -> ModelFamily:
    """Make a model that shares a loaded pipeline's weights. `auto` keeps its device and dtype."""
    kind, path = type(pipeline).__name__, str(pipeline.name_or_path or "")
    bundled = (name for name, folder in demo.BUNDLED.items() if Path(path).resolve() == folder)
    source = next(bundled, path or kind)
    _supported(source, kind)
    try:
        pipeline = borrow(pipeline)
    except ValueError as error:
        raise DymeError(f"The {kind} cannot be used: {error}") from error
    denoiser = pipeline.components.get("unet") or pipeline.transformer
    device = denoiser.device if options.device == "auto" else choose_device(options.device)
    _require_fp8(options, device)
    dtype = denoiser.dtype if options.dtype == "auto" else choose_dtype(options.dtype, device)
    defaults = read_defaults(source) | options.defaults
    return _model(source, pipeline, device, dtype, options.weights, defaults)


def _require_fp8(options: LoadOptions, device: torch.device) -> None:
    if options.weights == "fp8" and device.type == "mps":
        raise DymeError("--weights fp8 cannot run on mps, as Metal has no fp8. Give a GGUF file.")


def _supported(source: str, name: str) -> str:
    if name not in FAMILIES:
        raise BadModel(source, f"it is a {name}, and dyme runs {', '.join(FAMILIES)}.")
    return name


def _model(
    source: str,
    pipeline: Any,
    device: torch.device,
    dtype: torch.dtype,
    weights: Weights,
    defaults: dict[str, Any],
) -> ModelFamily:
    family = FAMILIES[type(pipeline).__name__]
    try:
        own = family.facts_of(pipeline) | _call_defaults(pipeline, defaults)
    except ValueError as error:
        raise BadModel(source, error) from error

    schedulers = family.schedulers_of(pipeline)
    own.setdefault("scheduler", schedulers.own_name)
    networks = {n: part for n, part in pipeline.components.items() if isinstance(part, nn.Module)}
    hashed = {name: part for name, part in networks.items() if name.startswith(FINGERPRINTED)}
    rounded = [name for name in hashed if weights == "fp8" and block_layers(hashed[name])]
    digest = fingerprint(hashed.values(), half := getattr(torch, family.half))
    facts = ModelFacts(
        source, in_fp8(digest) if rounded else digest, schedulers=schedulers.names, **own
    )
    try:
        facts.check(facts.completed(Request("")))
        schedulers.get(facts.scheduler, facts.steps)
    except BadRequest as error:
        raise DymeError(f'The model "{source}" cannot run with these defaults: {error}') from error
    try:
        place(networks, device, dtype, rounded, half)
        return family(pipeline, facts)
    except torch.OutOfMemoryError as error:
        advice = (
            "Free it, or give --weights fp8, a GGUF file, another --device or a narrower --dtype."
        )
        raise DymeError(f'The model "{source}" does not fit on {device}. {advice}') from error


def _call_defaults(pipeline: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The pipeline's default steps, guidance and token limit, overridden by those `given`."""
    parameters = inspect.signature(pipeline.__call__).parameters
    own = {
        fact: parameters[name].default for name, fact in CALL_DEFAULTS.items() if name in parameters
    }
    if "token_limit" in given.keys() - own.keys():
        raise ValueError("dyme.json sets max_sequence_length, which is for a model with T5.")
    return own | given
