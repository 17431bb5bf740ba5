import asyncio
from concurrent.futures import ThreadPoolExecutor

from dyme_service.workers.batched import Batched


def test_one_items_failure_does_not_fail_the_others_of_its_batch():
    calls = []

    def invert(numbers):
        calls.append(numbers)
        return [1 / number for number in numbers]

    async def ask():
        with ThreadPoolExecutor(1) as thread:
            batched = Batched(invert, thread)
            return await asyncio.gather(*map(batched, [2, 0, 4]), return_exceptions=True)

    half, failure, quarter = asyncio.run(ask())
    assert (half, type(failure), quarter, calls[0]) == (0.5, ZeroDivisionError, 0.25, [2, 0, 4])
