"""The U-Net's attention, with the adapters of each batch row."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from dyme.engine.conditioning import Conditioning

PROJECTIONS = {"q": "to_q", "k": "to_k", "v": "to_v", "o": "to_out.0"}


class RowAttention:
    """A diffusers attention processor. `path` names its attention block in the U-Net."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.q, self.k, self.v, self.o = (f"{path}.{name}" for name in PROJECTIONS.values())

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: None,
        attention_mask: None,
        rows: Conditioning,
    ) -> Tensor:
        def project(path: str, layer: nn.Module, inputs: Tensor) -> Tensor:
            if path in rows.text:
                return rows.text[path]
            return layer(inputs) + rows.lora[path](inputs) if path in rows.lora else layer(inputs)

        if rows.seen is not None and attn.is_cross_attention:
            rows.seen[self.path] = hidden_states.detach()
        query = project(self.q, attn.to_q, hidden_states)
        key = project(self.k, attn.to_k, hidden_states)
        value = project(self.v, attn.to_v, hidden_states)
        return project(self.o, attn.to_out[0], attend(query, key, value, attn.heads))


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """All three are [..., position, width], and so is the result."""
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(-3, -2) for x in (query, key, value))
    return functional.scaled_dot_product_attention(q, k, v).transpose(-3, -2).flatten(-2)
