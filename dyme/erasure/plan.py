"""All that is decided about one image before it is drawn. A receipt stores it, to be run again."""

from dataclasses import dataclass

from dyme.erasure.reuse import Reuse
from dyme.request import Request
from dyme_adapters.release import Release


@dataclass(frozen=True)
class PlannedAdapter:
    """An adapter that runs."""

    concept: str
    digest: str


@dataclass(frozen=True)
class PlannedRow:
    """One row of the denoiser's batch. A step's prediction is the weighted sum of its rows."""

    weight: float
    concepts: tuple[str, ...] = ()
    """The ids of the concepts whose adapters are summed in this row."""
    negative: bool = False
    """Whether the row reads the negative prompt, in place of the prompt."""
    named: bool = False
    """Whether the row reads the contrast's prompt, in place of the prompt."""
    contrast: float = 0
    """The row's weight in the contrast term, which is summed separately and capped."""


@dataclass(frozen=True)
class Contrast:
    """A push along what the erasure changed: η·(c − c(∅)), added to the guided prediction."""

    prompt: str
    """The prompt with the erased names in it, from which the bare model predicts c(∅)."""
    strength: float
    """The factor η of the contrast term."""
    limit: float
    """Cap on the contrast term's RMS at any latent position. A step above it is scaled down."""


@dataclass(frozen=True)
class ReplacedWords:
    """A concept's words in the prompt, and what the model read in their place."""

    concept: str
    words: str
    instead: str
    """What the model read: nothing for a removal, and `words` if only the contrast acted."""


@dataclass(frozen=True)
class Plan:
    """Exactly what the engine runs for one image."""

    request: Request
    """The request as the model reads it: the prompt edited, and the defaults filled in."""
    adapters: tuple[PlannedAdapter, ...]
    turns: tuple[tuple[PlannedRow, ...], ...]
    """The rows of each step, in a cycle. Only `switch` has more than one turn."""
    warnings: tuple[str, ...] = ()
    replaced: tuple[ReplacedWords, ...] = ()
    contrast: Contrast | None = None
    reuse: Reuse | None = None
    """How work is reused between steps, if the request is `fast` and has enough steps."""

    @property
    def applied(self) -> tuple[str, ...]:
        """The ids of the concepts that the plan acts against, by an adapter or by other words."""
        acts: tuple[PlannedAdapter | ReplacedWords, ...] = (*self.adapters, *self.replaced)
        return tuple(dict.fromkeys(act.concept for act in acts))

    def prompt_of(self, row: PlannedRow) -> str | None:
        """What a row reads. None stands for the absence of a negative prompt."""
        if row.negative:
            return self.request.negative_prompt or None
        return self.contrast.prompt if self.contrast and row.named else self.request.prompt

    def in_force(self, release: Release) -> bool:
        """Whether every adapter of the plan is the one that `release` has for its concept."""
        entries = [release.entries.get(adapter.concept) for adapter in self.adapters]
        return [entry and entry.digest for entry in entries] == [a.digest for a in self.adapters]
