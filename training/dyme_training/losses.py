"""The two levels of orthogonality. Each loss is in [0, 1], for each of a batch of pairs."""

import torch
from torch import Tensor

from dyme.models.lora import Delta

EPSILON = 1e-6
"""Adapters start at zero."""


def cosine(a: Tensor, b: Tensor) -> Tensor:
    """The cosine of two [..., position, width], in the Frobenius inner product."""
    return _inner(a, b) / (_inner(a, a) * _inner(b, b) + EPSILON).sqrt()


def input_aware(shift_i: Tensor, shift_j: Tensor) -> Tensor:
    """cos² of two adapters' shifts. The paper's −(1 − cos) would favour shifts that cancel."""
    return cosine(shift_i, shift_j).square()


def through(w_v: Tensor, w_o: Tensor, v: Delta, o: Delta | None) -> Delta:
    """M = Wo·ΔWv + ΔWo·(Wv + ΔWv), as factors of rank 2r."""
    if o is None:
        return Delta(v.down, w_o @ v.up)
    up = torch.cat([w_o @ v.up + o.up @ (o.down @ v.up), o.up], dim=-1)
    return Delta(torch.cat([v.down, o.down @ w_v], dim=-2), up)


def input_agnostic(i: Delta, j: Delta) -> Tensor:
    """‖(MiᵀMj + MjᵀMi) / 2‖² / (‖Mi‖²‖Mj‖²), from Gram matrices of the factors alone."""
    ups, downs = i.up.mT @ j.up, j.down @ i.down.mT
    gram_i, gram_j = i.down @ i.down.mT, j.down @ j.down.mT
    square = _inner(gram_i @ ups, ups @ gram_j)  # ‖MiᵀMj‖²
    twisted = _inner(ups @ downs, (ups @ downs).mT)  # tr(MiᵀMj·MiᵀMj)
    sizes = _inner(i.up.mT @ i.up, gram_i) * _inner(j.up.mT @ j.up, gram_j)
    return (square + twisted) / 2 / (sizes + EPSILON)


def up_projection_overlap(i: Delta, j: Delta) -> Tensor:
    """The paper's PBO variant, which asks for BiᵀBj = 0."""
    overlap = i.up.mT @ j.up
    return _inner(overlap, overlap) / (_inner(i.up, i.up) * _inner(j.up, j.up) + EPSILON)


def _inner(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((-2, -1))
