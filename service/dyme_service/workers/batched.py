"""Calls made one at a time, and run together."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Generic, TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


class Batched(Generic[In, Out]):
    """Runs single calls in batches. Nothing waits: what arrives during one batch is the next."""

    def __init__(self, function: Callable[[list[In]], Sequence[Out]], executor: Executor) -> None:
        self._function, self._executor = function, executor
        self._waiting: list[tuple[In, asyncio.Future[Out]]] = []
        self._working: asyncio.Task[None] | None = None

    async def __call__(self, item: In) -> Out:
        answer: asyncio.Future[Out] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await answer

    async def _work(self) -> None:
        while batch := [(item, answer) for item, answer in self._waiting if not answer.done()]:
            self._waiting = []
            await self._answer(batch)

    async def _answer(self, batch: list[tuple[In, asyncio.Future[Out]]]) -> None:
        """Answer a batch. If it fails, each item is tried alone, so one's fault is its own."""
        call = self._executor.submit(self._function, [item for item, _ in batch])
        await asyncio.wait([outputs := asyncio.wrap_future(call)])
        error = outputs.exception()
        for index, (item, answer) in enumerate(batch):
            if answer.done():
                continue
            if not error:
                answer.set_result(outputs.result()[index])
            elif len(batch) == 1:
                answer.set_exception(error)
            else:
                await self._answer([(item, answer)])
