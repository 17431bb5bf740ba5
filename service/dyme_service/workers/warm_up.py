"""Indexes and embeds a long list, or one with pictures, before the first job needs it."""

import asyncio
import time

import structlog
from PIL import Image

from dyme_service.auth.actor import DEFAULT_TENANT
from dyme_service.policy.policies import Policies
from dyme_service.workers.look import Look

LONG = 200
"""The fewest new names that start a warm-up. Fewer add little to the first job's time."""
SLOW_SECONDS = 3
"""How long a warm-up may keep jobs waiting before the worker reports that it is not ready."""
log = structlog.get_logger(__name__)


class WarmUp:
    """Resolves one prompt and judges one picture, which indexes and embeds what is new."""

    def __init__(self, policies: Policies, look: Look | None) -> None:
        self._policies, self._look = policies, look
        self._prepared: set[str] = set()
        self._names, self._slow_at = 0, 0.0
        self._long: set[str] = set()

    def delay(self) -> str | None:
        """Why jobs are being kept waiting, if they are."""
        if self._names and time.monotonic() > self._slow_at:
            return f"Jobs are waiting while the worker prepares for {self._names:,} new names."
        return None

    async def warm_up(self) -> None:
        policy = await asyncio.to_thread(self._policies.current)
        sizes = {notice.id: len(notice.hierarchy) for notice in policy.scope.in_force}
        long, self._long = self._long, {id for id, size in sizes.items() if size >= LONG}
        if self._look and long - self._long:
            await asyncio.to_thread(self._look.free_lifted, policy)
        names = sum(sizes[id] for id in sizes.keys() - self._prepared)
        new = (notice for notice in policy.scope.in_force if notice.id not in self._prepared)
        if names < LONG and not any(notice.hierarchy.has_pictures for notice in new):
            return
        began = time.monotonic()
        self._prepared, self._names, self._slow_at = set(sizes), names, began + SLOW_SECONDS
        try:
            await asyncio.to_thread(policy.resolve, "a zebra", DEFAULT_TENANT)
            if self._look:
                await self._look(Image.new("RGB", (64, 64)), policy, DEFAULT_TENANT)
            log.info("warmed up", names=names, seconds=round(time.monotonic() - began, 3))
        finally:
            self._names = 0
