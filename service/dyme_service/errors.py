"""The service's refusals, each with its HTTP status and its error code."""

from dyme_adapters.errors import DymeError


class Refusal(DymeError):
    status = 400
    code = "invalid_request"
    param: str | None = None


class Invalid(Refusal):
    def __init__(self, param: str, message: str) -> None:
        super().__init__(message)
        self.param = param


class Unauthenticated(Refusal):
    status, code = 401, "invalid_api_key"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class NotFound(Refusal):
    status, code = 404, "not_found"


class Conflict(Refusal):
    status, code = 409, "conflict"


class PolicyBehind(Refusal):
    """The database is older than the store's record of policy changes, as after a restore."""

    status, code = 503, "policy_behind"
