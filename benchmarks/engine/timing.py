"""Sides run in turns, so that whatever else the machine does falls on all alike."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import psutil
import torch

MB = 2**20


@dataclass
class Cost:
    seconds: float = 0.0
    peak_bytes: int = 0
    """Above what was held beforehand, such as the weights."""


def clock() -> float:
    """CPU time for one thread on a CPU, which other processes disturb least. Else wall time."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    elif torch.get_num_threads() == 1:
        return time.thread_time()
    return time.perf_counter()


@contextmanager
def measured() -> Iterator[Cost]:
    cost = Cost()
    with _gpu_peak(cost) if torch.cuda.is_available() else _resident_peak(cost):
        started = clock()
        yield cost
        cost.seconds = clock() - started


def in_turns(sides: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, list[Cost]]:
    """Each side's costs, the quickest first. Every other round runs them in reverse."""
    costs: dict[str, list[Cost]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in reversed(list(sides)) if number % 2 else sides:
            with measured() as cost:
                sides[name]()
            costs[name].append(cost)
    return {name: sorted(each, key=lambda cost: cost.seconds) for name, each in costs.items()}


def print_costs(title: str, costs: Mapping[str, list[Cost]]) -> None:
    """The first side is the baseline."""
    baseline = next(iter(costs.values()))[0].seconds
    print(f"\n{title:52} {'best s':>8} {'worst s':>8} {'ratio':>7} {'peak MB':>8}")
    for name, each in costs.items():
        best, worst, peak = each[0].seconds, each[-1].seconds, max(c.peak_bytes for c in each)
        print(f"{name:52} {best:8.3f} {worst:8.3f} {best / baseline:7.2f} {peak / MB:8.0f}")


@contextmanager
def _gpu_peak(cost: Cost) -> Iterator[None]:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    yield
    cost.peak_bytes = torch.cuda.max_memory_allocated() - before


@contextmanager
def _resident_peak(cost: Cost) -> Iterator[None]:
    process, done = psutil.Process(), threading.Event()
    before = process.memory_info().rss

    def watch() -> None:
        while not done.wait(0.02):
            cost.peak_bytes = max(cost.peak_bytes, process.memory_info().rss - before)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
