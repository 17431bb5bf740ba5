"""The budget of decoded pixels holds when callers leave, and passes nobody over."""

import asyncio
import threading

from dyme.pictures import PictureLimits
from dyme_service.jobs.decoding import Decoder

LARGEST, HALF, SMALL = (100, 100), (100, 50), (10, 10)


async def hold(decoder, size, entered, until):
    async with decoder.reserved(size):
        entered.append(size)
        await until()


async def let_tasks_run():
    for _ in range(10):
        await asyncio.sleep(0)


def test_a_caller_that_hangs_up_keeps_its_room_until_its_decoding_ends():
    async def scenario():
        decoder, entered = Decoder(PictureLimits(max_pixels=10_000)), []
        begun, done = threading.Event(), threading.Event()

        def decode():
            return decoder.run(lambda: (begun.set(), done.wait(30)))

        first, second = (asyncio.create_task(hold(decoder, LARGEST, entered, decode)) for _ in "12")
        await asyncio.to_thread(begun.wait)
        first.cancel()
        await let_tasks_run()
        meanwhile = len(entered)
        done.set()
        await second
        assert (meanwhile, len(entered), first.cancelled()) == (1, 2, True)

    asyncio.run(scenario())


def test_a_waiting_large_picture_is_passed_only_by_small_ones():
    async def scenario():
        decoder, entered, done = Decoder(PictureLimits(max_pixels=10_000)), [], asyncio.Event()
        sizes = HALF, LARGEST, HALF, SMALL
        all_done = asyncio.gather(*(hold(decoder, size, entered, done.wait) for size in sizes))
        await let_tasks_run()
        done.set()
        await all_done
        assert entered == [HALF, SMALL, LARGEST, HALF]

    asyncio.run(scenario())
