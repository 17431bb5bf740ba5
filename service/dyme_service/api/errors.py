"""Turns every API failure into one JSON error format, which OpenAI's SDK also reads."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from dyme_adapters.errors import DymeError
from dyme_service.db.schema import storable
from dyme_service.jobs.problem import Problem, Throttled

ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
ERROR_CODES = {404: "not_found", 405: "method_not_allowed", 408: "too_slow", 413: "past_limit"}
ERROR_DESCRIPTIONS = {
    400: "The request is wrong. `param` names the field.",
    401: "The key is missing, unknown or revoked.",
    403: "`forbidden`, `concept_blocked`, `concept_refused`, `input_blocked`, `output_blocked` or "
    "`unsafe_output`.",
    404: "There is no such thing.",
    409: "The state of things does not allow it.",
    413: "The request is past a limit.",
    503: "The server cannot answer safely now.",
}
"""The OpenAPI description of each error status that any route can return."""


class Error(BaseModel):
    message: str
    type: str
    param: str | None = Field(description="The field at fault.")
    code: str

    @classmethod
    def of(cls, problem: Problem) -> "Error":
        general = "server_error" if problem.status >= 500 else "invalid_request_error"
        return cls(
            message=storable(problem.message),
            type=ERROR_TYPES.get(problem.status, general),
            param=problem.param and storable(problem.param),
            code=problem.code,
        )


class ErrorBody(BaseModel):
    error: Error


def documented(meanings: Mapping[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorBody, "description": text} for status, text in meanings.items()}


def answer(problem: Problem, headers: Mapping[str, str] | None = None) -> JSONResponse:
    """Build the JSON response for an error, with the headers that its status calls for."""
    usual = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
    if problem.code in ("concept_blocked", "upstream_busy"):
        usual[problem.status] = {"Retry-After": "10"}
    if problem.status in (502, 504):  # OpenAI's SDK would ask again, and might be billed again.
        usual[problem.status] = {"x-should-retry": "false"}
    body = ErrorBody(error=Error.of(problem)).model_dump()
    return JSONResponse(body, problem.status, {**usual.get(problem.status, {}), **(headers or {})})


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(DymeError)
    async def refused(_: Request, error: DymeError) -> JSONResponse:
        wait = {"Retry-After": str(error.retry_after)} if isinstance(error, Throttled) else {}
        return answer(Problem.of(error), wait)

    @app.exception_handler(HTTPException)
    async def not_routed(request: Request, error: HTTPException) -> JSONResponse:
        code, message = ERROR_CODES.get(error.status_code, "invalid_request"), error.detail
        if error.status_code in (404, 405):
            route = f"{request.method} {request.scope['path']}"
            message = f"There is no {route}. /docs lists the routes, and OpenAI's are under /v1."
        return answer(Problem(error.status_code, code, message), error.headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        return answer(_first_problem(error.errors()[0]))


def _first_problem(error: Mapping[str, Any]) -> Problem:
    """Reword one of pydantic's validation errors as a 400 that names the field."""
    _, *place = error["loc"]
    if error["type"] == "json_invalid":
        message = f"The body is not JSON: {error['ctx']['error']}, at character {place[0]}."
        return Problem(400, "invalid_request", message)
    if not place:
        message = "The body must be a JSON object, sent with Content-Type: application/json."
        return Problem(400, "invalid_request", message)
    if error["msg"].startswith("Value error, Expected UploadFile"):
        message = f"{place[0]} must be a file, not text or a link. With curl: -F {place[0]}=@FILE."
        return Problem(400, "invalid_request", message, str(place[0]))
    wording = {
        "missing": "is required",
        "extra_forbidden": "is not a field of this request",
        "model_attributes_type": "must be a JSON object",
    }
    said = wording.get(error["type"]) or f"is not valid: {error['msg'].rstrip('.')}"
    return Problem(400, "invalid_request", f"{'.'.join(map(str, place))} {said}.", str(place[0]))
