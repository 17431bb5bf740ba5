"""How an API process, which has no judge, has a worker inspect a picture or a prompt.

An inspection is a job. Its row stays after it ends, so the same question is answered only once.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection, select

from dyme_service.db.database import now
from dyme_service.db.tables import jobs
from dyme_service.jobs.events import JobEvents
from dyme_service.jobs.job import INSPECT, Findings, Inspection, InspectionJob
from dyme_service.jobs.latest_policy import under_latest_policy
from dyme_service.jobs.problem import JobFailed, Unavailable
from dyme_service.jobs.queue import JobQueue, job_from
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.jobs.wakeups import Wakeups
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy
from dyme_service.settings import Settings

T = TypeVar("T")
JUDGE = "judge"
"""What a picture's inspection needs, and a worker with a judge offers."""


class Uninspected(Unavailable):
    """A decision cannot be made until a worker has carried out these inspections."""

    code = "inspection_pending"

    def __init__(self, wanted: Sequence[Inspection], policy: Policy) -> None:
        super().__init__(
            "A worker must first check the picture against the policy in force, and none has yet. "
            "Try again shortly."
        )
        self.wanted, self.policy = wanted, policy


@dataclass(frozen=True)
class Inspections:
    """Reads inspections' findings, queues the missing ones, and waits for them."""

    settings: Settings
    policies: Policies
    queue: JobQueue
    registry: WorkerRegistry
    wakeups: Wakeups
    events: JobEvents

    def findings(self, wanted: Sequence[Inspection], policy: Policy) -> list[Findings]:
        """Each inspection's findings. Raises Uninspected if any has none valid under `policy`."""
        with self.queue.database.read_once() as tx:
            found = {each: _valid_findings(job, policy) for each, job in _jobs(tx, wanted).items()}
        if missing := [each for each, findings in found.items() if not findings]:
            raise Uninspected(missing, policy)
        return [findings for findings in found.values() if findings]

    async def decided(self, decide: Callable[[Policy], T]) -> T:
        """Decide under the latest policy, and wait for the inspections that the decision needs.

        `decide` asks for them by raising Uninspected, which escapes if no worker answers in time.
        """
        deadline = asyncio.get_running_loop().time() + self.settings.inspection_seconds
        while True:
            try:
                return await asyncio.to_thread(under_latest_policy, self.policies, decide)
            except Uninspected as pending:
                if not await self._wait(pending, deadline):
                    raise

    def ask(self, wanted: Sequence[Inspection], policy: Policy) -> int:
        """Queue the inspections that are neither answered nor under way, and say how many.

        A failed one raises its error for the length of a lease, and is then queued again.
        """
        added = 0
        with self.queue.adding() as tx:
            moment = now(tx)
            for each, last in _jobs(tx, wanted).items():
                if last:
                    if last.error and last.ended_at and moment - last.ended_at < self.queue.term:
                        raise JobFailed(last.error)
                    if not last.ended or _valid_findings(last, policy):
                        continue
                    tx.execute(jobs.delete().filter_by(id=last.id))
                attempt = last.attempt if last else 0
                job = InspectionJob(
                    INSPECT, each.job_id, each.tenant, each, moment, attempt=attempt
                )
                limit = self.settings.max_queued if each.uploaded else None
                self.queue.add(
                    tx, job, 1, limit, needs=JUDGE if each.subject == "picture" else None
                )
                added += 1
        return added

    async def _wait(self, pending: Uninspected, deadline: float) -> bool:
        """Queue the inspections, and wait for the first. False if it did not end in time."""
        first = pending.wanted[0]
        with self.events.about(first.job_id) as inbox:
            added = await asyncio.to_thread(self.ask, pending.wanted, pending.policy)
            live = await asyncio.to_thread(self.registry.live_inspectors)
            able = any(worker.sees or first.subject == "prompt" for worker in live)
            if self.settings.redis and not able:  # An embedded server's worker may be starting.
                return False
            await self.wakeups.issue(INSPECT, added)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await inbox.get()
                    return True
        return False


def _jobs(tx: Connection, wanted: Sequence[Inspection]) -> dict[Inspection, InspectionJob | None]:
    rows = tx.execute(select(jobs).where(jobs.c.id.in_([each.job_id for each in wanted])))
    stored = {row.id: job_from(row) for row in rows}
    return {each: stored.get(each.job_id) for each in wanted}


def _valid_findings(job: InspectionJob | None, policy: Policy) -> Findings | None:
    valid = job and job.result and job.result.holds(policy, job.tenant)
    return job.result if job and valid else None
