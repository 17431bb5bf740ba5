"""The result of a `dyme doctor` check. An exception or a timeout in a check becomes a failure."""

import re
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from threading import Thread
from typing import Literal

from dyme_adapters.errors import DymeError

TIMEOUT_SECONDS = 8.0
"""How long a check waits for the database, Redis, an object store or the model hub."""
_PASSWORD = re.compile(r"(://[^:/@\s]*:)\S*(?=@)|([?&]\w*password=)[^&\s]*")


@dataclass(frozen=True)
class Diagnosis:
    """The result of one `dyme doctor` check: a verdict, and a message with any remedy."""

    verdict: Literal["ok", "warn", "fail", "skip"]
    text: str

    @property
    def line(self) -> str:
        """The message on one printable line, with the passwords in any URL hidden."""
        hidden = _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", self.text)
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(hidden.split()))


def run_check(check: Callable[..., Diagnosis], *arguments: object) -> Diagnosis:
    try:
        return check(*arguments)
    except DymeError as error:
        return Diagnosis("fail", str(error))
    except Exception as error:  # One broken part must not hide the state of the others.
        return Diagnosis("fail", repr(error)[:300])


def start_check(check: Callable[..., Diagnosis], *arguments: object) -> Callable[[], Diagnosis]:
    """Start a check on a thread, and return a function that waits for it until the timeout."""
    result, deadline = Future[Diagnosis](), time.monotonic() + TIMEOUT_SECONDS
    Thread(target=lambda: result.set_result(run_check(check, *arguments)), daemon=True).start()

    def finish() -> Diagnosis:
        if wait([result], max(0, deadline - time.monotonic())).done:
            return result.result()
        advice = "Check its address, and the network between."
        return Diagnosis("fail", f"No answer in {TIMEOUT_SECONDS:g} seconds. {advice}")

    return finish
