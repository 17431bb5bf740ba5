"""Lets dyme run on the weights of a caller's diffusers pipeline, without changing that pipeline."""

import copy
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from dyme.models.formats.accounting import empty_weights, require_weights

REFUSAL_REASONS = {
    "lora_A": "LoRAs are loaded in it. Call unload_lora_weights(), and give dyme their folder as "
    "loras=.",
    "to_qkv": "its attention's projections are fused. Call unfuse_qkv_projections().",
    "forward": "offloading or another hook has replaced its forward, which would pass by the "
    "adapters. Give dyme a pipeline with no hooks. In place of layerwise casting, give "
    'weights="fp8".',
    "compute_dtype": "its weights are quantised. Give dyme the path of an fp8 or GGUF file.",
}
"""The reason for refusing a pipeline, by the module attribute that shows it has been modified."""


def borrow(pipeline: Any) -> Any:
    """Copy a pipeline's modules and settings, sharing its weights.

    Casting, moving or freezing it leaves the owner's alone. Raises ValueError if it cannot run.
    """
    own = copy.copy(pipeline)
    for name, part in pipeline.components.items():
        if isinstance(part, nn.Module):
            vars(own)[name] = _sharing_weights(getattr(part, "_orig_mod", part))  # torch.compile's
            _complete(name, vars(own)[name])
        else:
            vars(own)[name] = copy.deepcopy(part)
    return own


def _sharing_weights(network: nn.Module) -> nn.Module:
    for module in network.modules():
        if found := REFUSAL_REASONS.keys() & {*vars(module), *module._modules}:
            raise ValueError(REFUSAL_REASONS[min(found)])
    weights = {id(each): nn.Parameter(each.detach(), False) for each in network.parameters()}
    return copy.deepcopy(network, weights).eval()


def _complete(name: str, network: nn.Module) -> None:
    """Tie T5's embeddings and refuse empty weights. diffusers' `from_single_file` does neither."""
    missing = empty_weights(network)
    if isinstance(network, PreTrainedModel):
        network.tie_weights(missing)  # It removes from the set what it ties.
    require_weights(name, missing)
