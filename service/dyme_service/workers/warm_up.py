"""Indexes and embeds each new list before a job needs it, and says how far that has come."""

import asyncio
import math
import time

import structlog

from dyme_service.auth.actor import DEFAULT_TENANT, TRIAL_TENANT
from dyme_service.jobs.coverage import PolicyExtent
from dyme_service.jobs.preparation import LONG, Preparation
from dyme_service.policy.policies import Policies
from dyme_service.workers.look import Look
from dyme_service.workers.memory import trim_heap

SLOW_SECONDS = 3
"""How long a few new names may keep jobs waiting before the worker reports that it is not ready."""
BACKGROUND_SECONDS = 5
"""How often a worker looks in the store for a new background."""
log = structlog.get_logger(__name__)


class WarmUp:
    """Resolves one prompt and prepares the judge, whenever the policy changes."""

    def __init__(self, policies: Policies, look: Look | None) -> None:
        self._policies, self._look = policies, look
        self._extent = PolicyExtent()
        self._version: int | None = None
        self._slow_at = math.inf
        self._long: set[str] = set()

    def delayed(self) -> bool:
        """Whether preparing for new names has been going on, or failing, for SLOW_SECONDS."""
        return time.monotonic() >= self._slow_at

    def preparation(self) -> Preparation:
        return Preparation(self._extent, slow=self._version is None or self.delayed())

    async def take_in_backgrounds(self) -> None:
        """Take up what `dyme calibrate` has stored since, and prepare the list for it."""
        assert self._look
        before = (judge := self._look.detector).backgrounds
        await asyncio.to_thread(judge.refresh)
        if judge.backgrounds is not before:
            log.info("the judge has a new background")
            await self._look.prepare(await asyncio.to_thread(self._policies.current))

    async def warm_up(self) -> None:
        policy = await asyncio.to_thread(self._policies.current)
        if policy.version == self._version:
            return
        began = time.monotonic()
        if new := await asyncio.to_thread(self.preparation().lacking, policy):
            self._slow_at = min(self._slow_at, began + SLOW_SECONDS)
        long = {notice.id for notice in policy.scope.in_force if len(notice.hierarchy) >= LONG}
        if self._look and self._long - long:
            await asyncio.to_thread(self._look.free_lifted, policy)
        await asyncio.to_thread(policy.resolve, "a zebra", DEFAULT_TENANT)
        if self._look:
            await self._look.prepare(policy)
        if long - self._long:
            await asyncio.to_thread(trim_heap)
        self._extent, self._version = PolicyExtent.of(policy, TRIAL_TENANT), policy.version
        self._slow_at, self._long = math.inf, long
        if new:
            log.info("warmed up", names=len(new), seconds=round(time.monotonic() - began, 3))
