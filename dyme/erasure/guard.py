"""The output guard's rule, for the server, `Pipeline` and evaluation alike.

The caller draws and looks, in its own way, for as long as `review` hands it something to draw:

    while erasure:
        image = draw(erasure)
        erasure = guard.review(concepts_seen_in(image), select)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from dyme.concepts.concept import Concept
from dyme.errors import EDIT_INVOKES, ConceptBlocked, ConceptRefused, OutputBlocked, quoted

GuardVerdict = Literal["off", "passed", "observed", "retried"]
"""The guard's verdict on an image that left. `observed`: it had a hit, which was only reported."""
HitOutcome = Literal["retried", "refused", "observed"]
Selection = TypeVar("Selection")
MAX_REDRAWS = 3


@dataclass
class Guard:
    """The output guard's state for one image. A hit is drawn again, with a stronger erasure."""

    enforces: bool = True
    flagged: tuple[str, ...] = ()
    """A concept's id for each hit so far. Every later drawing erases these concepts."""
    redraws: int = 0
    verdict: GuardVerdict = "passed"
    observed: tuple[Concept, ...] = ()
    """The concepts that the image leaves with, when the guard only reports its hits."""

    def review(
        self,
        seen: Sequence[Concept],
        select: Callable[[Sequence[str]], Selection],
        report: Callable[[HitOutcome], None] = lambda outcome: None,
    ) -> Selection | None:
        """Return what to draw next, or None if the image may leave. Raises OutputBlocked to refuse.

        `select` chooses what to erase, given the flagged ids. `report` is told of the first hit,
        and of a refusal.
        """
        if not seen:
            return None
        if not self.enforces:
            report("observed")
            self.verdict, self.observed = "observed", tuple(seen)
            return None
        showed = f"The image showed {quoted([concept.name for concept in seen])}"
        if self.redraws == MAX_REDRAWS:
            report("refused")
            raise OutputBlocked(f"{showed}, even after it was drawn again. Reword the prompt.")
        flagged = (*self.flagged, *(concept.id for concept in seen))
        try:
            retry = select(flagged)
        except ConceptBlocked as error:
            report("refused")
            if error.evidence == EDIT_INVOKES:  # It names another concept than the image showed.
                raise
            if isinstance(error, ConceptRefused):
                raise ConceptRefused(error.names, "The image showed") from None
            raise OutputBlocked(f"{showed}, which cannot be erased yet. Try later.") from error
        if not self.redraws:
            report("retried")
        self.flagged, self.redraws, self.verdict = flagged, self.redraws + 1, "retried"
        return retry
