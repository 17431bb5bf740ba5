"""A check with no generation: resolve the prompt here, and have a worker look at the picture."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from dyme.judge.verdict import verdict_on
from dyme.pictures import read_picture
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError
from dyme_service.auth.actor import Actor
from dyme_service.db.database import now
from dyme_service.db.tables import checks
from dyme_service.errors import Conflict, Invalid
from dyme_service.jobs.coverage import PolicyExtent
from dyme_service.jobs.inspections import Inspections
from dyme_service.jobs.intake import check_rate
from dyme_service.jobs.job import Findings, Inspection
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.metrics import Metrics
from dyme_service.policy.policies import Policies
from dyme_service.receipts.checks import CheckReceipt, write_check
from dyme_service.receipts.counting import count_check
from dyme_service.receipts.images import ImageStore
from dyme_service.receipts.licensed import spared_by_licence, with_licences
from dyme_service.receipts.near_copies import NearCopies
from dyme_service.receipts.receipt import Receipt
from dyme_service.receipts.signature import Signature
from dyme_service.settings import Settings

MAX_DECODES = 4
"""The most pictures that one process decodes at once. The largest take 150 MB and more."""


@dataclass(frozen=True)
class Checks:
    """Says which listed concepts a prompt or a picture holds for a caller's tenant."""

    settings: Settings
    policies: Policies
    images: ImageStore
    inspections: Inspections
    registry: WorkerRegistry
    near_copies: NearCopies
    metrics: Metrics
    _decoding: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_DECODES))

    async def check(
        self, prompt: str | None, file: bytes | None, caller: Actor
    ) -> tuple[CheckReceipt, Sequence[Receipt]]:
        """The check's receipt, and those of the picture's near copies. The picture is not kept."""
        await asyncio.to_thread(self._admit, prompt, file, caller)
        if file is None:
            return await asyncio.to_thread(self._conclude, prompt, None, None, caller), ()
        sha256, signature = digest_of(file), await self.signature(file, "image")
        copies = await asyncio.to_thread(self.near_copies.find, sha256, signature, caller)
        key = await asyncio.to_thread(self.images.put_upload, file)
        inspection = Inspection("picture", key, caller.tenant)
        try:
            conclude = partial(self._conclude, prompt, sha256, inspection, caller)
            return await self.inspections.decided(conclude), copies
        finally:
            with suppress(DymeError):  # After an outage, maintenance deletes the job and its file.
                await asyncio.to_thread(self.images.delete_jobs, [inspection.job_id])

    async def signature(self, file: bytes, name: str) -> Signature:
        """A file's signature. If it is no picture, or past a limit, the error calls it `name`."""
        async with self._decoding:
            image = await asyncio.to_thread(read_picture, file, name, self.settings.picture_limits)
            return await asyncio.to_thread(Signature.of, image)

    def _admit(self, prompt: str | None, file: bytes | None, caller: Actor) -> None:
        if prompt is None and file is None:
            raise Invalid("image", "Send image, prompt or both, as multipart/form-data.")
        if prompt is not None:
            GenerationParams(prompt).check(self.settings)
        with self.policies.database.read_once() as tx:
            check_rate(tx, checks, caller, now(tx))
        if file is not None and not any(each.sees for each in self.registry.expected_inspectors()):
            raise Conflict("No worker has a judge, so a picture cannot be checked. Set --judge.")

    def _conclude(
        self, prompt: str | None, sha256: str | None, picture: Inspection | None, caller: Actor
    ) -> CheckReceipt:
        """Decide under the policy in force, and write the receipt. Raises Uninspected."""
        policy, tenant, seen = self.policies.current(), caller.tenant, Findings(PolicyExtent())
        if picture and policy.guarded(tenant):
            (seen,) = self.inspections.findings([picture], policy)
        hits = {each.id: seen.hits[each.id] for each in policy.guarded_among(tenant, seen.hits)}
        resolution = policy.resolve(prompt, tenant) if prompt else None
        spared = spared_by_licence(GenerationParams(prompt), tenant, policy) if prompt else ()
        with self.policies.database.write() as tx:
            check_rate(tx, checks, caller, moment := now(tx))
            receipt = CheckReceipt(
                **vars(verdict_on(policy.hierarchy, resolution, hits, seen.warnings)),
                id=f"chk_{secrets.token_hex(16)}",
                created_at=moment,
                tenant=tenant,
                key_id=caller.id,
                prompt=prompt,
                sha256=sha256,
                judge=seen.judge,
                policy_version=policy.version,
                licensed=tuple(with_licences(policy, tenant, spared)),
            )
            write_check(tx, receipt)
            count_check(tx, policy, receipt)
        self.metrics.checks.labels(receipt.verdict).inc()
        return receipt
