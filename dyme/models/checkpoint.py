"""Reads a checkpoint as it was published: a hub repository, a diffusers folder or a single file."""

from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers import DiffusionPipeline
from pydantic import BaseModel, Field, ValidationError

from dyme import demo
from dyme.models.formats.folder import INDEX, read_folder
from dyme.models.formats.single_file import SUFFIXES, open_file, pipeline_of, read_single_file
from dyme.request import SchedulerName
from dyme_adapters.errors import DymeError


class BadModel(DymeError):
    """A checkpoint cannot be read, or is of a kind that dyme would run wrongly."""

    def __init__(self, source: str, cause: object) -> None:
        super().__init__(
            f'The model "{source}" cannot be loaded: {cause}\n'
            "Give demo, or the hub id, diffusers folder or .safetensors file of "
            "Stable Diffusion 1.x, 2.x, XL or 3, or of FLUX.1. The last two may also be a .gguf "
            "file on this machine. A gated repository needs HF_TOKEN."
        )


class Defaults(BaseModel, extra="forbid"):
    """The schema of a model's `dyme.json`, which overrides its sampling defaults."""

    steps: int | None = Field(default=None, ge=1, lt=1000)
    guidance_scale: float | None = Field(default=None, ge=0)
    scheduler: SchedulerName | None = None
    width: int | None = Field(default=None, gt=0)
    height: int | None = Field(default=None, gt=0)
    token_limit: int | None = Field(default=None, ge=8, le=512, alias="max_sequence_length")


def local_path(source: str) -> Path:
    """The local path for a model's name or path. For a hub id, the path does not exist."""
    return Path(demo.BUNDLED.get(source, source)).expanduser()


def config_folder(source: str) -> Path:
    """The folder of a model's configs. For `tuned.safetensors` it is `tuned/`, if that exists."""
    path = local_path(source)
    return path.with_suffix("") if path.is_file() else path


def pipeline_name(source: str) -> str:
    """The class of diffusers pipeline that `source` is for, found without reading its weights."""
    path, configs = local_path(source), config_folder(source)
    if path.suffix in (".ckpt", ".pt", ".bin") and path.is_file():
        raise BadModel(source, f"dyme reads no {path.suffix} file. Convert it to .safetensors.")
    if path.suffix in SUFFIXES and not path.is_file():
        raise BadModel(source, "there is no such file.")
    try:
        if path.is_file():
            if not (configs / INDEX).is_file():
                return pipeline_of(path)
            open_file(path)
        return DiffusionPipeline.load_config(configs if configs.is_dir() else source)["_class_name"]
    except Exception as error:  # the libraries raise a dozen kinds, for a wrong name or file
        raise BadModel(source, error) from error


def read_pipeline(source: str, name: str, dtype: torch.dtype) -> Any:
    """Load a checkpoint on the CPU, as the diffusers pipeline class called `name`."""
    for library in (diffusers, transformers):
        library.utils.logging.disable_progress_bar()
    kind, path, configs = getattr(diffusers, name), local_path(source), config_folder(source)
    try:
        if path.is_file():
            beside = configs if (configs / INDEX).is_file() else None
            return read_single_file(path, kind, dtype, beside)
        return read_folder(str(path) if path.is_dir() else source, kind, dtype, {})
    except Exception as error:
        advice = (
            "\nA single file must hold the denoiser, the VAE and the text encoders, or for FLUX.1 "
            "and SD3 at least the transformer. Its configs, and the other parts of those two, come "
            f"from its base model, or from a diffusers folder at {configs}."
        )
        raise BadModel(source, f"{error}{advice if path.is_file() else ''}") from error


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
