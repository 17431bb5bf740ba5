"""Returns freed memory to the system. glibc would keep what a long list took, for ever."""

import ctypes
import gc
import sys

from dyme.concepts.concept import slug

MANY = 200_000
"""The fewest freed objects that start a trim: about as many as a list of 5,000 names has."""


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
        if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            malloc_trim(0)
        self._peak = held
