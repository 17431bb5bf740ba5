"""File downloads, and waiting for a generation job, for both the API and the console."""

import asyncio
from collections.abc import Coroutine
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from dyme_service.audit.export import ExportFormat, export
from dyme_service.audit.log import AuditLog
from dyme_service.jobs.job import Job
from dyme_service.jobs.problem import CANCELLED, JobFailed

BYTES = "application/octet-stream"
AUDIT_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}


def download(file: bytes, filename: str) -> Response:
    return Response(file, media_type=BYTES, headers=_attachment(filename))


def audit_download(audit: AuditLog, format: ExportFormat) -> StreamingResponse:
    headers = _attachment(f"dyme-audit.{format}")
    return StreamingResponse(export(audit, format), headers=headers, media_type=AUDIT_TYPES[format])


async def while_connected(request: Request, waiting: Coroutine[Any, Any, Job]) -> Job:
    """Wait for a job, and stop waiting if the HTTP client disconnects. The body must be read."""
    job, hang_up = asyncio.create_task(waiting), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([job, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not job.done():
            raise JobFailed(CANCELLED)
        return job.result()
    finally:
        job.cancel()
        hang_up.cancel()


def _attachment(filename: str) -> dict[str, str]:
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='')}",
        "X-Content-Type-Options": "nosniff",
    }
