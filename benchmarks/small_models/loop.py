"""The training loop that the small models' networks share."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
import typer
from torch import Tensor, nn

MOMENTUM, DECAY = 0.95, 0.02


def run_stages(known: Mapping[str, Callable[[], None]], chosen: list[str] | None) -> None:
    if not known.keys() >= set(chosen or ()):
        raise typer.BadParameter(f"The stages are {', '.join(known)}.")
    torch.set_flush_denormal(True)
    for stage in chosen or known:
        print(stage, flush=True)
        torch.manual_seed(0)
        known[stage]()


def fit(
    network: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    checkpoint: Path | None = None,
) -> None:
    """Minimise `loss()`: Muon on the hidden matrices, AdamW on the rest.

    The weights go to `checkpoint` every 100 steps, and a run that finds one goes on from it.
    """
    tables = {m.weight for m in network.modules() if isinstance(m, nn.Embedding)}
    trained = [p for p in network.parameters() if p.requires_grad]
    hidden = [p for p in trained if p.ndim > 1 and min(p.shape[:2]) >= 16 and p not in tables]
    momenta = {p: torch.zeros_like(p) for p in hidden}
    adam = torch.optim.AdamW(
        [p for p in trained if p not in momenta], betas=(0.9, 0.98), fused=True
    )
    started, recent, first = time.process_time(), 0.0, 0
    if checkpoint and checkpoint.exists():
        first, weights = torch.load(checkpoint)
        network.load_state_dict(weights)
    for step in range(first, steps):
        value = loss()
        network.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(trained, 1.0)
        warm, cool = (step - first + 1) / 50, 2 * (1 - step / steps)
        adam.param_groups[0]["lr"] = now = rate * min(warm, 1, cool)
        adam.step()
        for parameter, momentum in momenta.items():
            _muon_step(parameter, momentum, now)
        recent += value.item() / 100
        if step % 100 == 99:
            minutes = (time.process_time() - started) / 60
            print(f"{step + 1}/{steps}  loss {recent:.5f}  {minutes:.1f} CPU min", flush=True)
            recent = 0.0
            if checkpoint:
                torch.save((step + 1, network.state_dict()), checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
    network.eval()


@torch.no_grad()
def _muon_step(parameter: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon in float32. torch's own works in bfloat16, which most CPUs have to emulate."""
    if parameter.grad is None:
        return
    momentum.lerp_(parameter.grad, 1 - MOMENTUM)
    update = parameter.grad.lerp(momentum, MOMENTUM).flatten(1)
    tall = len(update) > update.shape[1]
    wide = (update.T if tall else update) / (update.norm() + 1e-7)
    for _ in range(3):  # Newton-Schulz steps towards the nearest orthogonal matrix
        gram = wide @ wide.T
        wide = torch.addmm(
            wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445
        )
    step = (wide.T if tall else wide).reshape(parameter.shape)
    parameter.mul_(1 - rate * DECAY).sub_(step, alpha=rate * 0.2 * max(update.shape) ** 0.5)
