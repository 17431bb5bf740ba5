"""Returns freed memory to the system. glibc would keep what a long list took, for ever."""

import ctypes
import gc
import sys

from dyme.concepts.concept import slug

MANY = 200_000
"""The fewest freed objects that start a trim: about as many as a list of 5,000 names has."""
M_ARENA_MAX = -8
"""The number of this option in glibc's malloc.h."""


def use_one_arena() -> None:
    """Make new threads share glibc's main arena, the only one whose top a trim gives back."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


def trim_heap() -> None:
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


class MemoryTrim:
    """Trims the heap once the process holds far fewer objects than it did."""

    def __init__(self) -> None:
        self._peak = 0

    async def trim(self) -> None:
        held = sys.getallocatedblocks()
        self._peak = max(self._peak, held)
        if held + MANY > self._peak:
            return
        slug.cache_clear()  # Python frees an arena only when nothing at all is left in it.
        gc.collect()
        trim_heap()
        self._peak = held
