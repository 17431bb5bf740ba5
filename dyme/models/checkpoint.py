"""Reads a checkpoint as it was published: a hub repository, a diffusers folder or a single file."""

import inspect
import logging
from pathlib import Path
from typing import Any

import diffusers
import safetensors.torch
import torch
import transformers
from diffusers import DiffusionPipeline
from diffusers.loaders.single_file_utils import fetch_diffusers_config, infer_diffusers_model_type
from pydantic import BaseModel, Field, ValidationError
from torch import nn

from dyme import demo
from dyme.request import SchedulerName
from dyme_adapters.errors import DymeError

INDEX = "model_index.json"
SINGLE_FILE_PIPELINES = {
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
"""By diffusers' name for the layout of a file's keys."""


class BadModel(DymeError):
    """A checkpoint cannot be read, or is of a kind that dyme would run wrongly."""

    def __init__(self, source: str, cause: object) -> None:
        super().__init__(
            f'The model "{source}" cannot be loaded: {cause}\n'
            "Give demo, or the hub id, diffusers folder or .safetensors file of "
            "Stable Diffusion 1.x, 2.x, XL or 3, or of FLUX.1. A gated repository needs HF_TOKEN."
        )


class Defaults(BaseModel, extra="forbid"):
    """What a `dyme.json` among the model's configs may say."""

    steps: int | None = Field(default=None, ge=1, lt=1000)
    guidance_scale: float | None = Field(default=None, ge=0)
    scheduler: SchedulerName | None = None
    width: int | None = Field(default=None, gt=0)
    height: int | None = Field(default=None, gt=0)
    token_limit: int | None = Field(default=None, ge=8, le=512, alias="max_sequence_length")


def local_path(source: str) -> Path:
    """Where `source` is on this machine. For a hub id, nothing is there."""
    return Path(demo.BUNDLED.get(source, source)).expanduser()


def config_folder(source: str) -> Path:
    """The folder of the model's configs. That of a single file has the file's name, if any has."""
    path = local_path(source)
    return path.with_suffix("") if path.is_file() else path


def pipeline_name(source: str) -> str:
    """The class of diffusers pipeline that `source` is for, found without reading its weights."""
    path, configs = local_path(source), config_folder(source)
    if path.suffix in (".ckpt", ".pt", ".bin", ".gguf") and path.is_file():
        raise BadModel(source, f"dyme reads no {path.suffix} file. Convert it to .safetensors.")
    if path.suffix == ".safetensors" and not path.is_file():
        raise BadModel(source, "there is no such file.")
    try:
        if path.is_file() and not (configs / INDEX).is_file():
            weights = safetensors.torch.load_file(path)
            if all("lora" in key or key.endswith(".alpha") for key in weights):
                raise ValueError("it is a LoRA, and not a whole model.")
            layout = infer_diffusers_model_type(weights)
            return SINGLE_FILE_PIPELINES.get(layout, f'"{layout}" checkpoint')
        return DiffusionPipeline.load_config(configs if configs.is_dir() else source)["_class_name"]
    except Exception as error:  # the libraries raise a dozen kinds, for a wrong name or file
        raise BadModel(source, error) from error


def read_pipeline(source: str, name: str, dtype: torch.dtype) -> Any:
    """The checkpoint's own diffusers pipeline, of the class `name`, on the CPU."""
    for library in (diffusers, transformers):
        library.utils.logging.disable_progress_bar()
    kind, path = getattr(diffusers, name), local_path(source)
    if path.is_file():
        return _single_file(source, kind, dtype)
    errors: dict[str | None, Exception] = {}
    for variant in ("fp16", None) if dtype == torch.float16 else (None, "fp16"):
        try:
            place = path if path.is_dir() else source
            return _whole(kind.from_pretrained(place, dtype=dtype, variant=variant))
        except Exception as error:
            errors[variant] = error
    lacks_fp16 = "variant=fp16" in str(errors["fp16"])
    raise BadModel(source, errors[None if lacks_fp16 else "fp16"]) from errors[None]


def read_defaults(source: str) -> dict[str, Any]:
    """The fields that the model's `dyme.json` sets."""
    if not (file := config_folder(source) / "dyme.json").is_file():
        return {}
    try:
        stated = Defaults.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(map(str, (file.name, *first["loc"])))
        raise BadModel(source, f"{place}: {first['msg']}.") from error
    return stated.model_dump(exclude_none=True)


def _whole(pipeline: Any) -> Any:
    """The pipeline, unless it lacks a weight or a vocabulary. The libraries load it either way."""
    for name, part in pipeline.components.items():
        if isinstance(part, transformers.PreTrainedTokenizerBase):
            if part.unk_token_id in part.encode("a", add_special_tokens=False):
                raise ValueError(f"its {name} has no vocabulary. Copy that folder again.")
        elif isinstance(part, nn.Module):
            for key, weight in part.named_parameters():
                if weight.is_meta:
                    raise ValueError(f"it has no weights for {name}.{key}.")
    return pipeline


def _single_file(source: str, kind: Any, dtype: torch.dtype) -> Any:
    """A single file holds only weights. diffusers fetches its base model's configs from the hub."""
    configs = config_folder(source)
    given = str(configs) if (configs / INDEX).is_file() else None
    casts = logging.getLogger("diffusers.models.modeling_utils")
    casts.addFilter(_worth_saying)
    try:
        return _whole(_from_file(local_path(source), kind, given, dtype))
    except Exception as error:
        advice = (
            "\nA single file must hold the denoiser, the VAE and the text encoders, or for FLUX.1 "
            "and SD3 the transformer alone. Its configs, and the other parts of those two, come "
            f"from the hub, or from a diffusers folder at {configs}."
        )
        raise BadModel(source, f"{error}{advice}") from error


def _from_file(file: Path, kind: Any, configs: str | None, dtype: torch.dtype) -> Any:
    """A transformer is usually published without its text encoders, which its base model has."""
    weights, parts = safetensors.torch.load_file(file), inspect.signature(kind).parameters
    if "transformer" not in parts or any(key.startswith("text_encoders.") for key in weights):
        return kind.from_single_file(str(file), config=configs, dtype=dtype)
    base = configs or fetch_diffusers_config(weights)["pretrained_model_name_or_path"]
    options = {"config": base, "subfolder": "transformer", "dtype": dtype}
    transformer = parts["transformer"].annotation.from_single_file(weights, **options)
    return kind.from_pretrained(base, transformer=transformer, dtype=dtype)


def _worth_saying(record: logging.LogRecord) -> bool:
    """diffusers warns of its own cast, about a list of modules that is empty."""
    return "should be kept in float32: []" not in record.getMessage()
