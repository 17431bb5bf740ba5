"""Loads a style LoRA from its file: all of it, or none."""

import hashlib
from pathlib import Path

from torch import nn

from dyme.errors import BadRequest
from dyme.models.family import ModelFamily
from dyme.models.lora_files import read_changes
from dyme.models.styles import LayerChange, Style
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.peft_format import WEIGHTS


def load_style(name: str, file: Path, model: ModelFamily) -> Style:
    """Raises BadRequest unless every tensor in `file` changes a layer of `model`."""
    parts: dict[str, dict[str, LayerChange]] = {}
    networks = {"": model.original_denoiser, **{r.name: r.encoder for r in model.text.readers}}
    layers = {part: dict[str, nn.Module](each.named_modules()) for part, each in networks.items()}
    try:
        for key, factors in read_changes(
            file.parent if file.name == WEIGHTS else file, model
        ).items():
            part, path = key.split(".", 1) if key.startswith("text_encoder") else ("", key)
            known = layers.get(part, {})
            # transformers has dropped this level from some encoders since their LoRAs were saved.
            spellings = path, path.removeprefix("text_model."), f"text_model.{path}"
            path = next((each for each in spellings if each in known), path)
            parts.setdefault(part, {})[path] = LayerChange.of(known.get(path), key, factors)
        if not parts:
            raise ValueError("it changes nothing")
        with file.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    except (AdapterRefused, OSError, ValueError) as error:
        cause = str(error).rpartition(" cannot be imported: ")[2].replace(f"{file.parent}/", "")
        raise BadRequest(
            "loras", f'names "{name}", which cannot run: {cause.rstrip(".")}.'
        ) from error
    return Style(sha256, parts.pop("", {}), parts)
