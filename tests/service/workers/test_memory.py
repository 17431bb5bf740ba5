import asyncio
import sys

import psutil
import pytest

from dyme_service.workers.memory import MANY, MemoryTrim


@pytest.mark.skipif(sys.platform != "linux", reason="Only glibc keeps it.")
def test_what_a_long_list_took_goes_back_to_the_system():
    memory, process = MemoryTrim(), psutil.Process()
    names, tables = [[] for _ in range(2 * MANY)], [b"x" * (50_000 + n % 2) for n in range(2000)]
    asyncio.run(memory.trim())
    del names, tables[:-1]  # The last keeps the top of the heap in use.
    before = process.memory_info().rss
    asyncio.run(memory.trim())
    assert before - process.memory_info().rss > 50e6
