"""Sides run in turns, so that whatever else the machine does falls on all alike."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

import psutil
import torch

MB = 2**20
Clock = Callable[[], float]


@dataclass
class Cost:
    seconds: float = 0.0
    peak_bytes: int = 0
    """Above what was held beforehand, such as the weights."""


def own_clock() -> float:
    """CPU time for one thread on a CPU, which other processes disturb least. Else wall time."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    elif torch.get_num_threads() == 1:
        return time.thread_time()
    return time.perf_counter()


@contextmanager
def measured(clock: Clock = own_clock) -> Iterator[Cost]:
    cost = Cost()
    with _gpu_peak(cost) if torch.cuda.is_available() else _resident_peak(cost):
        started = clock()
        yield cost
        cost.seconds = clock() - started


def in_turns(
    sides: Mapping[str, Callable[[], object]], rounds: int, clock: Clock = own_clock
) -> dict[str, list[Cost]]:
    """Each side's costs, round by round. Every other round runs them in reverse."""
    costs: dict[str, list[Cost]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in reversed(list(sides)) if number % 2 else sides:
            with measured(clock) as cost:
                sides[name]()
            costs[name].append(cost)
    return costs


def print_costs(title: str, costs: Mapping[str, list[Cost]]) -> None:
    """Medians. A ratio is to the first side in the same round, and comes with its range."""
    baseline = next(iter(costs.values()))
    print(f"\n{title:44} {'seconds':>8} {'ratio':>7} {'least':>7} {'most':>7} {'peak MB':>8}")
    for name, each in costs.items():
        ratios = [cost.seconds / base.seconds for cost, base in zip(each, baseline, strict=True)]
        spread = " ".join(f"{summary(ratios):7.2f}" for summary in (median, min, max))
        seconds, peak = median(c.seconds for c in each), max(c.peak_bytes for c in each)
        print(f"{name:44} {seconds:8.3f} {spread} {peak / MB:8.0f}")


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
