"""Loads LoRA files, mapping every tensor to a layer of the model. Nothing is partly applied."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from diffusers.models.normalization import AdaLayerNormContinuous
from torch import nn

from dyme.errors import BadRequest
from dyme.models.family import ModelFamily
from dyme.models.lora_tensors import read_factors
from dyme.models.original_names import original_names
from dyme.models.styles import LayerChange, Style
from dyme_adapters.adapter import Factors
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.peft_format import WEIGHTS, reading

DENOISER = "denoiser"
PREFIXES = {
    DENOISER: "unet transformer lora_unet lora_transformer diffusion_model model.diffusion_model",
    "text_encoder": "lora_te lora_te1 text_encoders.clip_l.transformer "
    "text_encoders.clip_h.transformer",
    "text_encoder_2": "lora_te2 text_encoders.clip_g.transformer",
    "t5": "lora_te3 text_encoders.t5xxl.transformer",
}
"""The key prefixes of kohya, OneTrainer and ComfyUI, by network. T5 is always `te3`."""
PROCESSOR = re.compile(r"(?<=attn\d)\.processor(?=\.to_)")
"""Matches the ".processor" in keys that diffusers wrote before it used peft."""


class Target(NamedTuple):
    """The model's layers that one layer name in a LoRA file stands for."""

    network: str
    layers: dict[str, nn.Linear | nn.Conv2d]
    """The layers by path: several where the original model fuses them, as it does q, k and v."""
    swapped: bool = False
    """Whether the file orders an AdaLN layer's outputs as shift, scale: diffusers' reverse."""


def read_lora(path: Path, model: ModelFamily) -> dict[str, Factors]:
    """Read a LoRA file to import as an erasure adapter. It may change only the denoiser."""
    with reading(path):
        changes = read_changes(path, model)
        if encoder := min(changes.keys() - {DENOISER}, default=None):
            raise ValueError(f"it changes a text encoder ({encoder}), and would run only in part")
    return changes[DENOISER]


def load_style(name: str, file: Path, model: ModelFamily) -> Style:
    """Load a style LoRA. Raises BadRequest unless every tensor changes a layer of `model`."""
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


def read_changes(path: Path, model: ModelFamily) -> dict[str, dict[str, Factors]]:
    """Every change that a LoRA makes, by network and then by the layer's path in it."""
    targets = {_flat(name): target for name, target in _targets(model)}
    changes = defaultdict[str, dict[str, Factors]](dict)
    for name, (down, up) in read_factors(path).items():
        if not (target := targets.get(_flat(PROCESSOR.sub("", name)))):
            raise ValueError(f"it changes {name}, which is no layer of this model")
        if target.swapped:
            up = np.roll(up, len(up) // 2, axis=0)
        # A wrong total leaves some part with a wrong shape, which is refused when it is loaded.
        ends = np.cumsum([len(layer.weight) for layer in target.layers.values()])
        for layer, part in zip(target.layers, np.split(up, ends[:-1]), strict=True):
            if layer in changes[target.network]:
                raise ValueError(f"it changes {layer} twice, under two names")
            changes[target.network][layer] = Factors(down, part)
    if not changes:
        raise ValueError("it changes nothing")
    return dict(changes)


def networks(model: ModelFamily) -> dict[str, nn.Module]:
    """The networks that a LoRA may change. A text encoder has its name in the pipeline."""
    return {DENOISER: model.denoiser} | {r.name: r.encoder for r in model.text.readers}


def _targets(model: ModelFamily) -> Iterator[tuple[str, Target]]:
    """Every name by which a file may call a layer of `model`."""
    t5 = {reader.name for reader in model.text.readers if not reader.causal}
    for network, module in networks(model).items():
        prefixes = ["" if network == DENOISER else network, *PREFIXES.get(network, "").split()]
        prefixes += PREFIXES["t5"].split() if network in t5 else []
        for name, target in _names(network, module):
            yield from ((f"{prefix}.{name}".lstrip("."), target) for prefix in prefixes)


def _names(network: str, module: nn.Module) -> Iterator[tuple[str, Target]]:
    """Yield each name, without its prefix, that a LoRA file may use for a layer of one network."""
    layers = {p: m for p, m in module.named_modules() if isinstance(m, nn.Linear | nn.Conv2d)}
    for name, paths in original_names(module).items():
        if layers.keys() >= {*paths}:
            parent = module.get_submodule(paths[0].rpartition(".")[0])
            swapped = isinstance(parent, AdaLayerNormContinuous)
            yield name, Target(network, {path: layers[path] for path in paths}, swapped)
    for path, layer in layers.items():
        # transformers has dropped this level from some encoders since their LoRAs were saved.
        short = path.removeprefix("text_model.")
        # Before diffusers used peft, it called every attention's projections to_q, ..., to_out.
        older = re.sub(r"(q|k|v|out)_proj$", r"to_\1", short).replace("to_out.0", "to_out")
        levels = [""] if network == DENOISER else ["", "text_model."]
        for name in {level + name for level in levels for name in (short, older)}:
            yield name, Target(network, {path: layer})


def _flat(name: str) -> str:
    """Replace a layer path's dots by underscores, as kohya does, so that names can be compared."""
    return name.replace(".", "_")
