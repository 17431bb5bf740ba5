"""The DyME paper's orthogonality losses. Each gives a value in [0, 1] for each pair of adapters."""

import torch
from torch import Tensor

from dyme.models.lora import Delta

EPSILON = 1e-6
"""Added to denominators, which are zero while new adapters still have no effect."""


def cosine(a: Tensor, b: Tensor) -> Tensor:
    """The cosine of two [..., position, width] tensors, in the Frobenius inner product."""
    return _inner(a, b) / (_inner(a, a) * _inner(b, b) + EPSILON).sqrt()


def input_aware(shift_i: Tensor, shift_j: Tensor) -> Tensor:
    """cos² of two adapters' output changes. The paper's −(1 − cos) would reward opposite ones."""
    return cosine(shift_i, shift_j).square()


def through(w_v: Tensor, w_o: Tensor, v: Delta, o: Delta | None) -> Delta:
    """The change that LoRAs on attention's value and output layers make to their product.

    It is M = Wo·ΔWv + ΔWo·(Wv + ΔWv), given as factors of rank 2r.
    """
    if o is None:
        return Delta(v.down, w_o @ v.up)
    up = torch.cat([w_o @ v.up + o.up @ (o.down @ v.up), o.up], dim=-1)
    return Delta(torch.cat([v.down, o.down @ w_v], dim=-2), up)


def input_agnostic(i: Delta, j: Delta) -> Tensor:
    """The overlap of two weight changes Mi and Mj, from their factors' Gram matrices alone.

    It is ‖(MiᵀMj + MjᵀMi) / 2‖² / (‖Mi‖²‖Mj‖²).
    """
    ups, downs = i.up.mT @ j.up, j.down @ i.down.mT
    gram_i, gram_j = i.down @ i.down.mT, j.down @ j.down.mT
    square = _inner(gram_i @ ups, ups @ gram_j)  # ‖MiᵀMj‖²
    twisted = _inner(ups @ downs, (ups @ downs).mT)  # tr(MiᵀMj·MiᵀMj)
    sizes = _inner(i.up.mT @ i.up, gram_i) * _inner(j.up.mT @ j.up, gram_j)
    return (square + twisted) / 2 / (sizes + EPSILON)


def up_projection_overlap(i: Delta, j: Delta) -> Tensor:
    """The paper's PBO loss, which is 0 when two LoRAs' up-projections are orthogonal."""
    overlap = i.up.mT @ j.up
    return _inner(overlap, overlap) / (_inner(i.up, i.up) * _inner(j.up, j.up) + EPSILON)


def _inner(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((-2, -1))
