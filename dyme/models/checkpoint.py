"""Reads a diffusers checkpoint, and the facts about it, onto the best device at hand."""

from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers import DiffusionPipeline
from pydantic import BaseModel, Field, ValidationError
from torch import nn

from dyme import demo
from dyme.models.architecture import unsupported
from dyme.models.fingerprint import fingerprint
from dyme.models.options import Dtype
from dyme.request import ModelFacts, SchedulerName
from dyme_adapters.errors import DymeError


class BadModel(DymeError):
    def __init__(self, source: str, cause: object) -> None:
        super().__init__(
            f'The model "{source}" cannot be loaded: {cause}\n'
            "Give demo, or the hub id or diffusers folder of Stable Diffusion 1.x, 2.x or XL."
        )


class Defaults(BaseModel, extra="forbid"):
    """What a `dyme.json` in the model's folder may say."""

    steps: int = Field(default=50, ge=1, lt=1000)
    guidance_scale: float = Field(default=7.5, ge=0)
    scheduler: SchedulerName = "ddim"
    width: int | None = Field(default=None, gt=0)
    height: int | None = Field(default=None, gt=0)


def read_checkpoint(source: str, dtype: Dtype) -> tuple[Any, ModelFacts]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    automatic = torch.float16 if device == "cuda" else torch.float32
    wanted = automatic if dtype == "auto" else getattr(torch, dtype)
    folder = Path(demo.BUNDLED.get(source, source)).expanduser()
    defaults = _defaults(folder / "dyme.json", source)
    # Rounding to bfloat16 waits until the fingerprint has been taken.
    pipeline = _pipeline(source, folder, torch.float32 if wanted == torch.bfloat16 else wanted)

    encoders = [part for name, part in pipeline.components.items() if "text_encoder" in name]
    native = pipeline.unet.config.sample_size * pipeline.vae_scale_factor
    facts = ModelFacts(
        name=source,
        fingerprint=fingerprint([pipeline.unet, *encoders]),
        size_step=max(8, pipeline.vae_scale_factor),
        token_limit=pipeline.tokenizer.model_max_length,
        **{"width": native, "height": native} | defaults.model_dump(exclude_none=True),
    )
    for part in pipeline.components.values():
        if isinstance(part, nn.Module):
            nn.Module.to(part, device, wanted)  # diffusers' own warns of every cast
    if len(encoders) == 2 and wanted == torch.float16 and pipeline.vae.config.force_upcast:
        nn.Module.float(pipeline.vae)  # SDXL's overflows in float16
    return pipeline, facts


def _pipeline(source: str, folder: Path, dtype: torch.dtype) -> Any:
    for library in (diffusers, transformers):
        library.utils.logging.disable_progress_bar()
    location = str(folder) if folder.is_dir() else source
    only_fp16 = {path.name.count(".fp16.") for path in folder.glob("unet/*.safetensors")} == {1}
    try:
        pipeline = DiffusionPipeline.from_pretrained(
            location, dtype=dtype, variant="fp16" if only_fp16 else None
        )
    except Exception as error:  # the libraries raise a dozen kinds, for a wrong name or file
        raise BadModel(source, error) from error
    if cause := unsupported(pipeline):
        raise BadModel(source, cause)
    return pipeline


def _defaults(file: Path, source: str) -> Defaults:
    if not file.is_file():
        return Defaults()
    try:
        return Defaults.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(map(str, (file.name, *first["loc"])))
        raise BadModel(source, f"{place}: {first['msg']}.") from error
