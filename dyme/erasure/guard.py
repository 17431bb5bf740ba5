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
from dyme.errors import ConceptBlocked, ConceptRefused, OutputBlocked, quoted

GuardVerdict = Literal["off", "passed", "observed", "retried"]
"""What became of an image that left. `observed`: a hit was only reported, as the guard was set."""
HitOutcome = Literal["retried", "refused", "observed"]
Selection = TypeVar("Selection")
MOST_REDRAWS = 3


@dataclass
class Guard:
    """One image's way past the guard: a hit is drawn again, each time with a firmer erasure."""

    enforces: bool = True
    flagged: tuple[str, ...] = ()
    """The ids of what was seen, once for each sighting. Every later drawing erases them."""
    redraws: int = 0
    verdict: GuardVerdict = "passed"
    observed: tuple[Concept, ...] = ()
    """What the image leaves with, where hits are only reported."""

    def review(
        self,
        seen: Sequence[Concept],
        select: Callable[[Sequence[str]], Selection],
        report: Callable[[HitOutcome], None] = lambda outcome: None,
    ) -> Selection | None:
        """None if the image may leave, or else what to draw next. Raises OutputBlocked to refuse.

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
        if self.redraws == MOST_REDRAWS:
            report("refused")
            raise OutputBlocked(f"{showed}, even after it was drawn again. Reword the prompt.")
        flagged = (*self.flagged, *(concept.id for concept in seen))
        try:
            retry = select(flagged)
        except ConceptRefused as error:
            report("refused")
            raise ConceptRefused(error.names, "The image showed") from None
        except ConceptBlocked as error:
            report("refused")
            raise OutputBlocked(f"{showed}, which cannot be erased yet. Try later.") from error
        if not self.redraws:
            report("retried")
        self.flagged, self.redraws, self.verdict = flagged, self.redraws + 1, "retried"
        return retry
