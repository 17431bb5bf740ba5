"""Reads a diffusers folder, on this machine or on the hub."""

import json
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers.pipelines import stable_diffusion
from torch import nn

from dyme.models.formats.accounting import empty_weights, refuse_leftovers, require_weights

INDEX = "model_index.json"
LIBRARIES = {
    "diffusers": diffusers,
    "transformers": transformers,
    "stable_diffusion": stable_diffusion,
}
"""The modules that hold a pipeline's networks, by the names that its index gives them."""
WITHOUT_T5 = {"text_encoder_3": None, "tokenizer_3": None}
"""The arguments that make diffusers load SD3 without its optional T5 encoder."""


def read_folder(place: str, kind: Any, dtype: torch.dtype, given: dict[str, Any]) -> Any:
    """Load a pipeline of class `kind` from a folder or hub id, except for the parts `given`."""
    folder = Path(place) if Path(place).is_dir() else _download(place, kind, dtype, given)
    if kind.load_config(folder).get("text_encoder_3") == [None, None]:
        given = WITHOUT_T5 | given
    networks = {
        name: _read_network(network, folder / name, dtype)
        for name, network in network_classes(folder).items()
        if name not in given
    }
    pipeline = kind.from_pretrained(folder, dtype=dtype, **given, **networks)
    for name, part in pipeline.components.items():
        is_tokenizer = isinstance(part, transformers.PreTrainedTokenizerBase)
        if is_tokenizer and part.unk_token_id in part.encode("a", add_special_tokens=False):
            raise ValueError(f"its {name} has no vocabulary. Copy that folder again.")
    return pipeline


def network_classes(folder: Path) -> dict[str, Any]:
    """The class of each network that the folder's index names."""
    index = json.loads((folder / INDEX).read_bytes())
    classes = {
        name: getattr(LIBRARIES[entry[0]], entry[1], object)
        for name, entry in index.items()
        if isinstance(entry, list) and len(entry) == 2 and entry[0] in LIBRARIES
    }
    return {name: each for name, each in classes.items() if issubclass(each, nn.Module)}


def stored_variants(part: Path) -> set[str | None]:
    """The weight variants in a component's folder: None for full precision, and "fp16"."""
    files = (file for pattern in ("*.safetensors", "*.bin") for file in part.glob(pattern))
    variants = {file.stem.partition(".")[2].partition("-")[0] or None for file in files}
    return variants & {None, "fp16"}


def _variants(dtype: torch.dtype) -> tuple[str | None, ...]:
    """The weight variants, in the order that `dtype` prefers them."""
    return ("fp16", None) if dtype == torch.float16 else (None, "fp16")


def _download(repository: str, kind: Any, dtype: torch.dtype, given: dict[str, Any]) -> Path:
    """Fetch the variant that `dtype` prefers, and the other only if that leaves a part empty."""
    failure: OSError | None = None
    for variant in _variants(dtype):
        try:
            folder = Path(kind.download(repository, variant=variant, **given))
        except OSError as error:  # Offline, the cache may hold only the other variant.
            failure = error
        except ValueError:  # diffusers raises this if the repository has no fp16 files.
            if variant is None:
                raise
        else:
            needed = network_classes(folder).keys() - given
            if all(stored_variants(folder / name) for name in needed):
                return folder
    if failure:
        raise failure
    return folder  # Reading it names the part that has no weights.


def _read_network(network: Any, part: Path, dtype: torch.dtype) -> nn.Module:
    if not (stored := stored_variants(part)):
        raise ValueError(f"it has no weights for its {part.name}.")
    variant = next(each for each in _variants(dtype) if each in stored)
    if quantization := json.loads((part / "config.json").read_bytes()).get("quantization_config"):
        method = quantization.get("quant_method")
        raise ValueError(f"its {part.name} is quantised with {method}, which dyme cannot read.")
    loaded, report = network.from_pretrained(
        part, dtype=dtype, variant=variant, output_loading_info=True
    )
    require_weights(part.name, {*report["missing_keys"], *empty_weights(loaded)})
    refuse_leftovers(part.name, report["unexpected_keys"])
    return loaded
