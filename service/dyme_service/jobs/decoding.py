"""Bounds the memory that customers' pictures take in one process, by their decoded pixels.

A file of a few kilobytes can decode to hundreds of megabytes, so counting requests bounds nothing.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, nullcontext
from typing import TypeVar

from PIL import Image

from dyme.pictures import PictureLimits, picture_size

T = TypeVar("T")
THREADS = 4
"""Threads that read pictures. Even a header can take 64 MB, in a PNG's compressed text."""
BUDGET = 1.25
"""The pixels in memory at once, as a multiple of the largest picture's. The extra quarter lets
ordinary pictures pass while the largest is being decoded."""
BLOCK_BYTES = 64 << 20
"""The size of Pillow's allocations for a large picture. glibc returns a block of over 32 MB to the
system when it is freed, but keeps smaller ones for each thread, which multiplies the peak."""


class Decoder:
    """Reads pictures on its own threads, and makes each wait until its pixels fit in a budget."""

    def __init__(self, limits: PictureLimits) -> None:
        Image.core.set_block_size(BLOCK_BYTES)
        self._limits, self._threads = limits, ThreadPoolExecutor(THREADS, "pictures")
        self._free_pixels = int(BUDGET * limits.max_pixels)
        self._spare_pixels = self._free_pixels - limits.max_pixels
        self._released, self._in_order = asyncio.Event(), asyncio.Lock()

    async def size(self, file: bytes, name: str) -> tuple[int, int]:
        """Read a file's size from its header. Raises BadPicture, which calls the file `name`."""
        return await self.run(lambda: picture_size(file, name, self._limits))

    async def run(self, read: Callable[[], T]) -> T:
        """Call `read` on one of the decoder's threads. To decode pixels, reserve them first."""
        work = self._threads.submit(read)
        try:
            return await asyncio.wrap_future(work)
        except asyncio.CancelledError:
            # A thread cannot be stopped, so its pixels stay reserved until it ends.
            if not work.cancel():
                await asyncio.gather(asyncio.wrap_future(work), return_exceptions=True)
            raise

    @asynccontextmanager
    async def reserved(self, *sizes: tuple[int, int]) -> AsyncIterator[None]:
        """Wait for room for pictures of these sizes, and hold it while the block lasts.

        Small pictures, which fit beside the largest, take any room that is free. The others wait
        in order, so that none of them is passed over for ever.
        """
        pixels = min(sum(width * height for width, height in sizes), self._limits.max_pixels)
        async with self._in_order if pixels > self._spare_pixels else nullcontext():
            while pixels > self._free_pixels:
                self._released.clear()
                await self._released.wait()
        self._free_pixels -= pixels
        try:
            yield
        finally:
            self._free_pixels += pixels
            self._released.set()
