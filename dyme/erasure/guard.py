"""What the output guard can say of an image, and the error with which it refuses one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from dyme.errors import EDIT_INVOKES, ConceptBlocked, ConceptRefused, OutputBlocked, quoted
from dyme.request import Request

GuardVerdict = Literal["off", "passed", "observed", "retried"]
"""The guard's verdict on an image that left. `observed`: it had a hit, which was only reported."""
HitOutcome = Literal["retried", "refused", "observed"]
"""What the guard did about a hit, as the review list shows it."""
MAX_REDRAWS = 3
"""Refuse an image that still shows a listed concept after it has been drawn again this often."""
SEED_STRIDE = 1_000_003
"""Keeps a redrawing's seed far from those of the job's other images."""


def reseeded(request: Request, redraws: int, adapters: bool) -> Request:
    """The request for a drawing that follows `redraws` others with hits.

    Adapters can change a picture and keep its layout, so only their last try leaves the seed: what
    no word asks for came from the noise, and would come again.
    """
    if redraws < (MAX_REDRAWS if adapters else 1):
        return request
    return replace(request, seed=(request.seed + SEED_STRIDE * redraws) % 2**31)


def refusal(shown: Sequence[str], blocked: ConceptBlocked | None) -> ConceptBlocked | OutputBlocked:
    """The error for an image that showed these names. `blocked` is why it cannot be redrawn."""
    showed = f"The image showed {quoted(shown)}"
    if blocked is None:
        return OutputBlocked(f"{showed}, even after it was drawn again. Reword the prompt.")
    if blocked.evidence == EDIT_INVOKES:  # It names another concept than the image showed.
        return blocked
    if isinstance(blocked, ConceptRefused):
        return ConceptRefused(blocked.names, "The image showed")
    return OutputBlocked(f"{showed}, which cannot be erased yet. Try later.", blocked.untrained)
