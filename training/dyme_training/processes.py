"""Communication among the processes of `accelerate launch` or `torchrun`. One alone needs none.

They talk through gloo, on the CPU, whatever their devices. An update's gradient is a few adapters'
worth, and a process may have to wait for hours while another draws images, which NCCL's watchdog
would not allow.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

LONGEST_WAIT = timedelta(days=7)
"""The timeout of collective calls. It can be long, since a dead process closes its connection."""

Item = TypeVar("Item")


@contextmanager
def joined() -> Iterator[None]:
    """Joins the other processes that the launcher started, if it started any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    distributed.init_process_group("gloo", timeout=LONGEST_WAIT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if count() > 1 else 0


def own_device(asked: str) -> str:
    """The device for this process: its own GPU, unless `asked` names a device exactly."""
    if count() > 1 and asked in ("auto", "cuda") and torch.cuda.is_available():
        return f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    return asked


def gathered(item: Item) -> list[Item]:
    """All-gather: return every process's `item`, in order of rank. It is also a barrier."""
    items: list[Any] = [item] * count()
    if count() > 1:
        distributed.all_gather_object(items, item)
    return items


@contextmanager
def first_goes_first() -> Iterator[None]:
    """Run a block in process 0 before the others, so that they find what it stored."""
    if rank():
        gathered(None)
    yield
    if not rank():
        gathered(None)


def average(tensors: Sequence[Tensor]) -> None:
    """Replaces each tensor, in place, with its mean over the processes."""
    if count() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors]).cpu()
        distributed.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor) / count())
