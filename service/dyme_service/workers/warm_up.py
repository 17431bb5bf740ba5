"""Indexes and embeds each new list before a job needs it, and says whether jobs would wait."""

import asyncio
import time

import structlog

from dyme_service.auth.actor import DEFAULT_TENANT, TRIAL_TENANT
from dyme_service.jobs.coverage import PolicyExtent
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy
from dyme_service.workers.look import Look

LONG = 200
"""The fewest new names that make a worker unready at once. Fewer add little to a job's time."""
SLOW_SECONDS = 3
"""How long any warm-up may keep jobs waiting before the worker reports that it is not ready."""
log = structlog.get_logger(__name__)


def unready(prepared: PolicyExtent | None, policy: Policy) -> str | None:
    """Why a check would wait for a worker that has `prepared` only so much, if it would."""
    new = [*(prepared or PolicyExtent()).added(policy, TRIAL_TENANT)]
    if new and (not prepared or len(new) >= LONG or any(concept.pictures for concept in new)):
        return f"Jobs and checks wait while the worker prepares for {len(new):,} new names."
    return None


class WarmUp:
    """Resolves one prompt and prepares the judge, whenever the lists or corrections change."""

    def __init__(self, policies: Policies, look: Look | None) -> None:
        self._policies, self._look = policies, look
        self._extent: PolicyExtent | None = None
        self._scope_version: int | None = None
        self._began: float | None = None
        self._long: set[str] = set()

    def delayed(self) -> bool:
        """Whether a warm-up has been running, or failing, for longer than SLOW_SECONDS."""
        return self._began is not None and time.monotonic() >= self._began + SLOW_SECONDS

    def prepared(self) -> PolicyExtent | None:
        """The lists for which a job would not wait."""
        return None if self.delayed() else self._extent

    async def warm_up(self) -> None:
        policy = await asyncio.to_thread(self._policies.current)
        if policy.scope_version == self._scope_version:
            return
        self._began = began = self._began or time.monotonic()
        long = {notice.id for notice in policy.scope.in_force if len(notice.hierarchy) >= LONG}
        if self._look and self._long - long:
            await asyncio.to_thread(self._look.free_lifted, policy)
        await asyncio.to_thread(policy.resolve, "a zebra", DEFAULT_TENANT)
        if self._look:
            await self._look.prepare(policy)
        self._extent = PolicyExtent.of(policy, TRIAL_TENANT)
        self._scope_version, self._began, self._long = policy.scope_version, None, long
        seconds = round(time.monotonic() - began, 3)
        log.info("warmed up", names=len(policy.hierarchy), seconds=seconds)
