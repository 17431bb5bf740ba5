"""Loads a style LoRA from its file: all of it, or none."""

import hashlib
from pathlib import Path

from dyme.errors import BadRequest
from dyme.models.family import ModelFamily
from dyme.models.lora_files import DENOISER, networks, read_changes
from dyme.models.styles import LayerChange, Style
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.peft_format import WEIGHTS, reading


def load_style(name: str, file: Path, model: ModelFamily) -> Style:
    """Raises BadRequest unless every tensor in `file` changes a layer of `model`."""
    modules, parts = networks(model), {}
    try:
        with reading(file), file.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
            changes = read_changes(file.parent if file.name == WEIGHTS else file, model)
            for network, layers in changes.items():
                parts[network] = {
                    path: LayerChange.of(modules[network].get_submodule(path), path, factors)
                    for path, factors in layers.items()
                }
    except AdapterRefused as error:
        cause = str(error).rpartition(" cannot be imported: ")[2].replace(f"{file.parent}/", "")
        raise BadRequest("loras", f'names "{name}", which cannot run: {cause}') from error
    return Style(sha256, parts.pop(DENOISER, {}), parts)
