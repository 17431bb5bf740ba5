"""Views of a denoiser that record its deep features, or that skip the layers which make them.

Deep features change little from one step to the next, so a shallow pass can be given an estimate
of them. The caller keeps the features, and the model has no state.
"""

from typing import Any, Protocol

from torch import Tensor, nn

from dyme.models.layers import Constant, Observed, with_layers


class DeepFeatures(Protocol):
    """Where one kind of denoiser is cut into its deep and its shallow layers."""

    def recording(self, denoiser: Any, kept: list[Tensor]) -> nn.Module:
        """A view of the whole denoiser that appends its [row, ...] deep features to `kept`."""

    def shallow(self, denoiser: Any, features: Tensor) -> nn.Module:
        """A view that takes the deep features as given, and runs only the other layers."""


class UNetFeatures:
    """All that a U-Net's last residual layer reads besides its skip connection, as in DeepCache."""

    def recording(self, denoiser: Any, kept: list[Tensor]) -> nn.Module:
        blocks, width = denoiser.up_blocks, denoiser.config.block_out_channels[0]
        path = f"up_blocks.{len(blocks) - 1}.resnets.{len(blocks[-1].resnets) - 1}"
        observed = Observed(denoiser.get_submodule(path), lambda x: kept.append(x[:, :-width]))
        return with_layers(denoiser, {path: observed})

    def shallow(self, denoiser: Any, features: Tensor) -> nn.Module:
        block = denoiser.up_blocks[-1]
        lists = (name for name in ("resnets", "attentions") if hasattr(block, name))
        last = with_layers(block, {name: getattr(block, name)[-1:] for name in lists})
        layers = {"down_blocks": nn.ModuleList(), "mid_block": Constant(features)}
        return with_layers(denoiser, layers | {"up_blocks": nn.ModuleList([last])})


class TransformerFeatures:
    """What a transformer's blocks after the first add to the image's tokens."""

    def recording(self, denoiser: Any, kept: list[Tensor]) -> nn.Module:
        first = _FirstBlock(denoiser.transformer_blocks[0])
        observed = Observed(denoiser.norm_out, lambda x: kept.append(x - first.image))
        return with_layers(denoiser, {"transformer_blocks.0": first, "norm_out": observed})

    def shallow(self, denoiser: Any, features: Tensor) -> nn.Module:
        layers = {
            "transformer_blocks": denoiser.transformer_blocks[:1],
            "single_transformer_blocks": nn.ModuleList(),
            "norm_out": _Added(denoiser.norm_out, features),
        }
        return with_layers(denoiser, layers)


class _FirstBlock(nn.Module):
    """Wraps a joint attention block for one pass, and remembers the image tokens that it gave."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, *inputs: Any, **options: Any) -> tuple[Tensor, Tensor]:
        text, self.image = self.block(*inputs, **options)
        return text, self.image


class _Added(nn.Module):
    """Wraps a layer, and adds `features` to its first input."""

    def __init__(self, layer: nn.Module, features: Tensor) -> None:
        super().__init__()
        self.layer, self.features = layer, features

    def forward(self, tokens: Tensor, *others: Tensor) -> Tensor:
        return self.layer(tokens + self.features, *others)
