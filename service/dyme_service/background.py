"""Work that runs beside the main task, and outlives the outages of what it depends on."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from functools import wraps
from typing import Any, TypeVar

import structlog
from redis import RedisError

from dyme_adapters.errors import DymeError

T = TypeVar("T")
log = structlog.get_logger(__name__)


@asynccontextmanager
async def alongside(*work: Coroutine[Any, Any, Any]) -> AsyncIterator[None]:
    """Run `work` for as long as the block does. An error in either ends both."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run `work` at once, and give every result in order. The first error cancels the rest."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def on_thread(work: Callable[..., object], *arguments: object) -> Callable[[], Awaitable[None]]:
    """Make a chore of blocking work. It is called again at once if it gives True, for "more"."""

    @wraps(work)
    async def chore() -> None:
        while await asyncio.to_thread(work, *arguments) is True:
            pass

    return chore


async def every(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    """Repeat a chore, whatever it raises. An outage is logged when it starts and when it ends."""
    failing = False
    while True:
        try:
            await chore()
        except Exception as error:
            if not failing:
                foreseen = isinstance(error, DymeError | RedisError | TimeoutError)
                log.warning(
                    "failing", chore=chore.__name__, error=repr(error), exc_info=not foreseen
                )
            failing = True
        else:
            if failing:
                log.info("recovered", chore=chore.__name__)
            failing = False
        await asyncio.sleep(seconds)
