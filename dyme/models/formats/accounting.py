"""Refuses a checkpoint with missing or unexpected tensors, of which the libraries only warn."""

import re
from collections.abc import Collection, Iterable

from torch import nn

UNUSED = re.compile(
    r"""
    (^|\.)(model_ema|embedding_manager|loss)\.                    # training state
    | ^(epoch|global_step|pytorch-lightning_version)$
    | ^(lora_te\d?_|lora_unet_|lycoris_|control_model\.)          # saved by mistake in WebUI merges
    | ^(\w*(betas|alphas_cumprod|posterior_|ddim_)\w*|logvar|lvlb_weights)$
    | ^(denoiser|model_sampling)\.(log_)?sigmas$                  # tables of the noise schedule
    | ^(v_pred|ztsnr|edm_mean|edm_std)$                           # markers of the model's kind
    | (^|\.)(scaled_fp8|comfy_quant|scale_input|input_scale)$     # for matrix products in fp8
    | (^|\.)(logit_scale|position_ids|attn_mask|spiece_model)$    # a text encoder's constants
    | (^|\.)(vision_model|visual_projection|visual|lm_head)\.     # CLIP's and T5's other halves
    | (^|\.)text_projection(\.weight)?$                           # only some families read it
    """,
    re.VERBOSE,
)
"""Matches the keys of tensors that a checkpoint may hold and that are safe to ignore."""


def empty_weights(network: nn.Module) -> set[str]:
    """The keys of the weights that a library's loader left on the meta device."""
    return {key for key, weight in network.named_parameters() if weight.is_meta}


def require_weights(network: str, missing: Collection[str]) -> None:
    """Raise ValueError if any of the network's weights are missing."""
    if missing:
        raise ValueError(f"it has no weights for {network}.{_first_of(missing)}.")


def refuse_leftovers(owner: str, keys: Iterable[str]) -> None:
    """Raise ValueError if `owner` was given a tensor that it cannot use and that may matter."""
    if unknown := [key for key in keys if not UNUSED.search(key)]:
        raise ValueError(f"its {owner} has no place for the tensor {_first_of(unknown)}.")


def _first_of(keys: Collection[str]) -> str:
    return min(keys) + (f" and {len(keys) - 1} more" if len(keys) > 1 else "")
