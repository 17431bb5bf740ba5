"""The training loop that the demo's networks share."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn


def fit(network: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    """Minimise `loss()`: Muon on the hidden matrices, AdamW on the rest."""
    tables = {m.weight for m in network.modules() if isinstance(m, nn.Embedding)}
    trained = [p for p in network.parameters() if p.requires_grad]
    hidden = [p for p in trained if p.ndim > 1 and min(p.shape[:2]) >= 16 and p not in tables]
    # Muon takes matrices only, so it gets flat views that share the kernels' memory.
    flat = {p: p.detach().view(len(p), -1) for p in hidden}
    optimizers = [
        torch.optim.Muon(flat.values(), rate, 0.02, ns_steps=3, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in trained if p not in flat], rate, (0.9, 0.98), fused=True),
    ]
    started, recent = time.monotonic(), 0.0
    for step in range(steps):
        value = loss()
        network.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(trained, 1.0)
        for parameter, view in flat.items():
            view.grad = None if parameter.grad is None else parameter.grad.reshape(view.shape)
        for optimizer in optimizers:
            warm, cool = (step + 1) / 50, 2 * (1 - step / steps)
            optimizer.param_groups[0]["lr"] = rate * min(warm, 1, cool)
            optimizer.step()
        recent += value.item() / 100
        if step % 100 == 99:
            minutes = (time.monotonic() - started) / 60
            print(f"{step + 1}/{steps}  loss {recent:.5f}  {minutes:.1f} min", flush=True)
            recent = 0.0
    network.eval()
