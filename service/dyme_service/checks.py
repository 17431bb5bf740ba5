"""A check with no generation: resolve the prompt here, and have a worker look at the picture."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from dyme.detection.results import Detection
from dyme.detection.verdict import verdict_on
from dyme.erasure.filtering import safe_prompt
from dyme.marking.stamp import Mark
from dyme.pictures import read_picture
from dyme_adapters.errors import DymeError
from dyme_service.auth.actor import Actor
from dyme_service.db.database import now
from dyme_service.errors import Conflict, Invalid
from dyme_service.jobs.coverage import PolicyExtent
from dyme_service.jobs.decoding import Decoder
from dyme_service.jobs.inspections import Inspections, Uninspected
from dyme_service.jobs.job import INSPECT, Findings, Inspection
from dyme_service.jobs.latest_policy import require_unchanged
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.rate_limit import charge
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.metrics import Metrics
from dyme_service.origins import Origins, Traces
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy
from dyme_service.receipts.check_reviews import with_reviews
from dyme_service.receipts.checks import CheckReceipt, write_check
from dyme_service.receipts.counting import count_check
from dyme_service.receipts.images import ImageStore, upload_key
from dyme_service.receipts.licensed import spared_by_licence, with_licences
from dyme_service.settings import Settings


@dataclass(frozen=True)
class _Upload:
    """A picture that was sent for a check, and the inspection that a worker makes of it."""

    file: bytes
    sha256: str
    inspection: Inspection


@dataclass(frozen=True)
class CheckReply:
    """A check's receipt, and what its caller is told that is never stored."""

    receipt: CheckReceipt
    safe_prompt: str | None
    made_here: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()


@dataclass(frozen=True)
class Checks:
    """Says which listed concepts a prompt or a picture holds for a caller's tenant."""

    settings: Settings
    policies: Policies
    images: ImageStore
    decoder: Decoder
    inspections: Inspections
    registry: WorkerRegistry
    origins: Origins
    metrics: Metrics

    async def check(
        self,
        prompt: str | None,
        file: bytes | None,
        caller: Actor,
        false_alarms: float | None = None,
        review: bool = False,
    ) -> CheckReply:
        """Check a prompt, a picture's file or both. The file is not kept."""
        await asyncio.to_thread(self._admit, prompt, file, caller)
        if file is None:
            return await self.inspections.decided(partial(self._conclude, prompt, None, caller))
        traces = await self.traces(file, "image")
        key = upload_key(traces.sha256)
        inspection = Inspection("picture", key, caller.tenant, false_alarms, review)
        upload = _Upload(file, traces.sha256, inspection)
        made_here = await asyncio.to_thread(self.origins.made_here, traces, caller)
        try:
            reply = await self.inspections.decided(partial(self._conclude, prompt, upload, caller))
        except BaseException:
            await asyncio.to_thread(self._discard, upload)
            raise
        return replace(reply, made_here=tuple(made_here), marks=traces.marks)

    async def traces(self, file: bytes, name: str) -> Traces:
        """Read a file's traces. If it is no picture, or past a limit, the error calls it `name`."""
        limits = self.settings.picture_limits
        async with self.decoder.reserved(await self.decoder.size(file, name)):
            return await self.decoder.run(
                lambda: self.origins.traces(file, read_picture(file, name, limits))
            )

    def _admit(self, prompt: str | None, file: bytes | None, caller: Actor) -> None:
        """Refuse what can be refused without reading the picture, and charge the caller."""
        if prompt is None and file is None:
            raise Invalid("image", "Send image, prompt or both, as multipart/form-data.")
        if prompt is not None:
            GenerationParams(prompt).check(self.settings)
        if file is not None:
            if not any(each.sees for each in self.registry.expected_inspectors()):
                raise Conflict(
                    "No worker has a judge, so a picture cannot be checked. Set --judge."
                )
            self.inspections.queue.check_room(INSPECT, caller.tenant, self.settings.max_queued)
        charge(self.policies.database, caller, "checks")

    def _findings(self, upload: _Upload, policy: Policy) -> Findings:
        """What a worker saw in a picture, or Uninspected. The file is stored only in between."""
        try:
            wanted = [upload.inspection] if policy.guarded(upload.inspection.tenant) else []
            found = self.inspections.findings(wanted, policy)
        except Uninspected:
            self.images.put_upload(upload.file, upload.inspection.key)
            raise
        self._discard(upload)  # Now, since nothing slow may follow the last read of the policy.
        return found[0] if found else Findings(PolicyExtent())

    def _discard(self, upload: _Upload) -> None:
        with suppress(DymeError):  # After an outage, maintenance deletes the job and its file.
            self.images.delete_jobs([upload.inspection.job_id])

    def _conclude(
        self, prompt: str | None, upload: _Upload | None, caller: Actor, policy: Policy
    ) -> CheckReply:
        """Decide under `policy`, and write the receipt. Raises Uninspected or PolicyChanged."""
        tenant, sha256 = caller.tenant, upload.sha256 if upload else None
        seen = self._findings(upload, policy) if upload else Findings(PolicyExtent())
        pictured = policy.seen_by(tenant, Detection(seen.hits, seen.near, seen.unsought))
        by_references = policy.guarded_among(tenant, set(seen.by_references))
        resolve = partial(policy.resolve, tenant=tenant)
        resolution = resolve(prompt) if prompt else None
        spared = spared_by_licence(prompt, tenant, policy) if prompt else ()
        if resolution and not pictured.hits:
            policy.scope.resolver.require_conclusive(resolution)
        safe = safe_prompt(resolution, resolve) if resolution else None
        with self.policies.held() as (tx, latest):
            require_unchanged(policy, latest)
            receipt = CheckReceipt(
                **vars(verdict_on(policy.hierarchy, resolution, pictured)),
                id=f"chk_{secrets.token_hex(16)}",
                created_at=now(tx),
                tenant=tenant,
                key_id=caller.id,
                prompt=prompt,
                sha256=sha256,
                judge=seen.judge,
                by_references=tuple({"id": each.id, "name": each.name} for each in by_references),
                false_alarms=seen.false_alarms,
                policy_version=policy.version,
                licensed=tuple(with_licences(policy, tenant, spared)),
            )
            receipt = with_reviews(tx, receipt, seen.flagged, self.settings.keep_review_seconds)
            write_check(tx, receipt)
            count_check(tx, policy, receipt)
        self.metrics.checks.labels(receipt.verdict).inc()
        return CheckReply(receipt, safe)
