"""The mean of the clean latents, given the noisy ones and the caption.

As a target it has the same optimum as the one picture that was drawn, and far less variance.
"""

import torch
from torch import Tensor

from benchmarks.small_models.sprites import EMPTY

NEVER = -1e9
"""A finite stand-in for log 0, so that gradients stay finite."""


def expected_latents(noisy: Tensor, power: Tensor, cells: Tensor, mentions: Tensor) -> Tensor:
    """Average over every backdrop, drawing and layout that the caption allows.

    By Tweedie's formula that is a gradient of the log of their summed likelihoods. `power` is the
    signal's share of the variance, and `cells` is [backdrop, drawing, channel, y, x].
    """
    field = (noisy * power.sqrt() / (1 - power)).requires_grad_()
    side, flat = cells.shape[-1], cells.flatten(2)
    seen = torch.nn.functional.unfold(field, side, stride=side)  # [batch, value, cell]
    energy = power / (1 - power) * flat.square().sum(-1, keepdim=True) / 2
    fits = flat @ seen[:, None] - energy  # [batch, backdrop, drawing, cell]
    gains = fits[:, :, :EMPTY] - fits[:, :, EMPTY:]
    priors = mentions.log().clamp(min=NEVER)[:, None, :, :, None]
    evidence = (priors + gains[:, :, None]).logsumexp(3)  # [batch, backdrop, mention, cell]
    everyone = 2 ** mentions.any(-1).sum(-1) - 1
    seated = _seatings(evidence)[torch.arange(len(noisy)), :, everyone]
    total = (seated + fits[:, :, EMPTY].sum(-1)).logsumexp(1)
    return torch.autograd.grad(total.sum(), field)[0]


def _seatings(evidence: Tensor) -> Tensor:
    """For each subset of mentions, as a bit mask: the log-sum over ways to give each a cell."""
    bits = 2 ** torch.arange(evidence.shape[-2])
    sets = torch.arange(2 ** len(bits))[:, None]
    absent = NEVER * (sets & bits == 0)
    sums = (NEVER * (sets[:, 0] > 0)).expand(*evidence.shape[:-2], -1)
    for cell in evidence.unbind(-1):
        taken = sums[..., sets ^ bits] + absent + cell[..., None, :]
        sums = torch.cat([sums[..., None], taken], -1).logsumexp(-1)
    return sums
