"""Why a request or a job was refused, in the form that is stored and answered."""

from dataclasses import dataclass

import structlog

from dyme.concepts.lists import BadList, ListTooLarge
from dyme.concepts.lists.references import MissingPicture
from dyme.concepts.resolver import UnknownConcept
from dyme.concepts.semantic.embedder import EmbedderUnavailable
from dyme.errors import (
    BrokenOutput,
    ConceptBlocked,
    ConceptRefused,
    InputBlocked,
    OutputBlocked,
    UnsafeOutput,
)
from dyme.marking.signer import CannotSign
from dyme.pictures import PictureTooLarge
from dyme_adapters.errors import AdapterRefused, DymeError, StoreError
from dyme_service.db.database import DatabaseUnavailable
from dyme_service.errors import Invalid, Refusal, UpstreamFailed


class PastLimit(Invalid):
    status, code = 413, "past_limit"


class Throttled(Refusal):
    status = 429

    def __init__(self, code: str, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.code, self.retry_after = code, retry_after


class Unavailable(Refusal):
    status, code = 503, "unavailable"


ANSWERS: dict[type[DymeError], tuple[int, str, str | None]] = {
    ConceptRefused: (403, "concept_refused", None),
    ConceptBlocked: (403, "concept_blocked", None),
    InputBlocked: (403, "input_blocked", "image"),
    UnsafeOutput: (403, "unsafe_output", None),
    BrokenOutput: (500, "broken_output", None),
    OutputBlocked: (403, "output_blocked", None),
    ListTooLarge: (413, "past_limit", "file"),
    MissingPicture: (400, "invalid_request", "pictures"),
    BadList: (400, "invalid_request", "file"),
    PictureTooLarge: (413, "past_limit", None),
    DymeError: (400, "invalid_request", None),
}
"""The status, code and parameter for the errors of the layers that know nothing of HTTP.

The first row that fits decides, and an error's own `param` comes before the row's.
"""
FAULTS: dict[type[DymeError], tuple[int, str, str]] = {
    AdapterRefused: (403, "concept_blocked", "The adapter for a listed concept cannot be read."),
    EmbedderUnavailable: (503, "unavailable", "The embedder of descriptions cannot be loaded."),
    CannotSign: (503, "unavailable", "The server cannot sign its pictures."),
    StoreError: (503, "unavailable", "The server's storage cannot be used."),
    DatabaseUnavailable: (503, "unavailable", "The server's database cannot be used."),
}
"""Public messages for the faults whose own messages would reveal hosts, users or paths."""
log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Problem:
    """An error as a caller sees it: a status, a code, a message and the field at fault."""

    status: int
    code: str
    message: str
    param: str | None = None

    @classmethod
    def of(cls, error: DymeError) -> "Problem":
        """What a caller is told of an error. A cause that is kept from them is logged."""
        for fault, (status, code, said) in FAULTS.items():
            if isinstance(error, fault):
                log.error("fault", error=str(error))
                return cls(status, code, f"{said} Try again later. The log has the cause.")
        if isinstance(error, UpstreamFailed):
            log.error("fault", error=str(error))
            return cls(error.status, error.code, error.public)
        if isinstance(error, Refusal):
            return cls(error.status, error.code, str(error), error.param)
        if isinstance(error, UnknownConcept):
            return cls(400, "unknown_concept", f"erase: {error}", "erase")
        status, code, param = next(row for kind, row in ANSWERS.items() if isinstance(error, kind))
        return cls(status, code, str(error), getattr(error, "param", param))


class JobFailed(Refusal):
    """A stored problem, raised again for whoever was waiting on the job."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.status, self.code, self.param = problem.status, problem.code, problem.param


WITHHELD = Problem(
    403,
    "concept_blocked",
    "A takedown has covered this prompt since its images were made. Send it as a new request.",
)
CANCELLED = Problem(409, "cancelled", "The job was cancelled.")
WORKER_LOST = Problem(
    500,
    "worker_lost",
    "Every worker that ran this job failed, even with nothing else running. Try a smaller size.",
)
