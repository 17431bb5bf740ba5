"""Middleware that gives every HTTP request an id, a log line and a latency metric."""

import re
import time
import uuid

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dyme_service.api.errors import answer
from dyme_service.jobs.problem import Problem
from dyme_service.metrics import Metrics

UNLOGGED_ROUTES = ("/healthz", "/readyz", "/metrics")
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
log = structlog.get_logger(__name__)


class RequestLog:
    """Logs and times each request by its route template, since a full URL may hold a secret."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if re.fullmatch(r"[\w.:-]{1,128}", given, re.ASCII) else uuid.uuid4().hex
        started, status = time.perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["x-request-id"] = request_id
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self._app(scope, receive, send_with_id)
            except Exception:
                log.exception("request crashed")
                if status is None:
                    message = f"The server failed. Its log has the cause, under {request_id}."
                    await answer(Problem(500, "internal", message))(scope, receive, send_with_id)
            self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int | None, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "unknown")
        method = scope["method"] if scope["method"] in METHODS else "other"
        self._metrics.requests.labels(method, route, status).observe(seconds)
        if route not in UNLOGGED_ROUTES:
            log.info(
                "request", method=method, route=route, status=status, seconds=round(seconds, 3)
            )
