"""Waiting for the inspections that a decision turns out to need."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from dyme_service.jobs.events import JobEvents
from dyme_service.jobs.inspection.queue import InspectionQueue, Uninspected
from dyme_service.jobs.inspection.registry import InspectionRegistry

T = TypeVar("T")
QUEUED = "inspections"
"""The event that wakes the workers. An inspection's own key is the event of its end."""


@dataclass(frozen=True)
class InspectionWaiter:
    queue: InspectionQueue
    registry: InspectionRegistry
    events: JobEvents
    seconds: float

    async def decided(self, decide: Callable[[], T]) -> T:
        """Call `decide` until it no longer raises Uninspected, or no worker answers in time.

        Each call reads the policy afresh, so a takedown that lands meanwhile counts too.
        """
        deadline = asyncio.get_running_loop().time() + self.seconds
        while True:
            try:
                return await asyncio.to_thread(decide)
            except Uninspected as pending:
                if not await self._wait(pending, deadline):
                    raise

    async def _wait(self, pending: Uninspected, deadline: float) -> bool:
        """Ask, and wait for news. What is asked stays queued for the caller's next try."""
        first = pending.wanted[0]
        with self.events.about(first.key) as inbox:
            if await asyncio.to_thread(self.queue.ask, pending.wanted, pending.policy):
                await self.events.publish({QUEUED: None})
            if not await asyncio.to_thread(self.registry.may_take, first.subject):
                return False
            try:
                async with asyncio.timeout_at(deadline):
                    await inbox.get()
            except TimeoutError:
                return False
        return True
