"""Threads that keep no OpenMP team while they are idle.

Each thread that runs torch on a CPU gets a team of its own. Once those outnumber the cores, GNU
OpenMP sleeps at every barrier where it would spin, and each denoising step pays for the waking.
"""

import ctypes
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
OMP_PAUSE_SOFT = 1
_PROCESS = ctypes.CDLL(None) if sys.platform == "linux" else None


def release_team() -> None:
    """End the calling thread's OpenMP team. Its next parallel operation starts another."""
    if pause := getattr(_PROCESS, "omp_pause_resource_all", None):  # It comes with torch.
        pause(OMP_PAUSE_SOFT)


class ReleasingExecutor(ThreadPoolExecutor):
    """A thread pool whose threads release their teams after each task."""

    def submit(self, task: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        def run() -> T:
            try:
                return task(*arguments, **keywords)
            finally:
                release_team()

        return super().submit(run)
