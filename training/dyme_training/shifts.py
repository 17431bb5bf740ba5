"""Computes how adapters change an attention block: its output (the paper's ΔO) and weights (M)."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from dyme.models.family import PROJECTIONS, ModelFamily
from dyme.models.lora import Delta, Lora
from dyme_training.losses import through

COMPARED_POSITIONS = 16
"""The most image positions at which two adapters' output changes are compared."""


def blocks_of(model: ModelFamily) -> Sequence[str]:
    """The paths of a U-Net's cross-attention blocks, or of a transformer's text input layer."""
    return model.cross_attention or model.text_layers


def sampled(image: Tensor) -> Tensor:
    """Subsample [row, position, width] features to a few evenly spaced positions."""
    return image[:, :: image.shape[1] // COMPARED_POSITIONS + 1]


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Multi-head attention. All three are [..., position, width], and so is the result."""
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(-3, -2) for x in (query, key, value))
    return functional.scaled_dot_product_attention(q, k, v).transpose(-3, -2).flatten(-2)


def output_shift(
    model: ModelFamily, block: str, image: Tensor | None, text: Tensor, lora: Lora
) -> Tensor:
    """The change ΔO that `lora` makes to a block's output, for [row, position, width] inputs."""
    if image is None:
        return value_map(model, block, lora)(text.float())
    q, k, v, o = (f"{block}.{name}" for name in PROJECTIONS.values())
    heads = model.denoiser.get_submodule(block).heads
    inputs = {q: image, k: text, v: text}
    bare = {path: model.layers[path](x).float() for path, x in inputs.items()}
    query, key, value = [
        bare[p] + lora[p](x.float()) if p in lora else bare[p] for p, x in inputs.items()
    ]
    before, after = attend(bare[q], bare[k], bare[v], heads), attend(query, key, value, heads)
    shift = (after - before) @ model.layers[o].weight.float().T
    return shift + lora[o](after) if o in lora else shift


def value_map(model: ModelFamily, block: str, lora: Lora) -> Delta:
    """The change M that `lora` makes to a block's linear map from text to output, as factors."""
    if block in model.layers:
        return _change(model, block, lora)
    v, o = (f"{block}.{PROJECTIONS[letter]}" for letter in "vo")
    w_v, w_o = (model.layers[path].weight.float() for path in (v, o))
    return through(w_v, w_o, _change(model, v, lora), lora.get(o))


def _change(model: ModelFamily, path: str, lora: Lora) -> Delta:
    """The LoRA's factors for a layer, or zeros if it leaves the layer alone, as imports may."""
    some, (outputs, inputs) = next(iter(lora.values())).down, model.layers[path].weight.shape
    rows = some.shape[:-2]
    nothing = Delta(some.new_zeros(*rows, 1, inputs), some.new_zeros(*rows, outputs, 1))
    return lora.get(path, nothing)
