"""The result of resolving a prompt: the concepts to erase, with the reason for each."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from dyme.concepts.concept import Concept, is_within
from dyme.concepts.segments import Segment, Span

Reason = Literal[
    "name", "alias", "typo", "ancestor", "description", "requested", "always", "guard", "picture"
]
NAMED: tuple[Reason, ...] = ("name", "alias", "typo")
"""The reasons that mean the prompt itself names the concept, the most direct first."""


@dataclass(frozen=True, slots=True)
class Member:
    """A concept that a prompt invokes, and why."""

    concept: Concept
    reason: Reason = "name"
    matched: str = ""
    """The typed words that invoked the concept or its ancestor. Empty if no words did."""
    direct: bool = True
    """False if the prompt invoked only an ancestor of the concept, such as its brand."""
    span: Span | None = field(default=None, compare=False)
    """Where `matched` is in the prompt as typed, or None if the prompt did not invoke it."""
    other_sense: bool = False
    """Whether this candidate's whole name is in the prompt, but seems to be the everyday word."""

    def record(self) -> dict[str, str]:
        """The member as JSON, with the fields that a receipt shows."""
        return {
            "id": self.concept.id,
            "name": self.concept.name,
            "reason": self.reason,
            "matched": self.matched,
        }


@dataclass(frozen=True)
class Resolution:
    """A parsed prompt, and the concepts that it invokes."""

    prompt: str
    """The prompt with each sure match spelt as it is listed."""
    members: tuple[Member, ...] = ()
    """Every concept that must be erased from this prompt: the paper's erasure subset."""
    candidates: tuple[Member, ...] = ()
    """Unlicensed concepts that the prompt may name. They rewrite nothing and block nothing."""
    complete: bool = True
    """False if descriptions could not be matched, so that members may be missing."""
    refused: tuple[Member, ...] = ()
    """The members whose action is `refuse`. If there are any, the request is refused."""
    segments: tuple[Segment, ...] = ()
    """The prompt cut into names, licensed or excepted text, and plain text. Planning edits it."""
    resolve_edit: Callable[[str], "Resolution"] | None = field(default=None, compare=False)
    """Resolves an edited version of the prompt by names alone, under the same list and licences."""
    describing: Callable[[Concept, str], list[str]] | None = field(default=None, compare=False)
    """Narrows the passage that matched a description to the stretches that describe the concept."""

    @property
    def has_listed_name(self) -> bool:
        """Whether the prompt surely names a listed concept, licensed or not."""
        return any(segment.cover in ("name", "licence") for segment in self.segments)

    @cached_property
    def concepts(self) -> tuple[Member, ...]:
        """The most specific members: each one that has no child among the members."""
        return _units(self.members)

    def licensed_by(self, nodes: Set[str]) -> tuple[Member, ...]:
        """The most specific members that the prompt invokes and the licensed ids `nodes` cover."""
        invoked = (member for member in self.members if member.reason != "always")
        return _units([member for member in invoked if is_within(member.concept.id, nodes)])

    def record(self) -> dict[str, Any]:
        """The resolution as the JSON that the CLI and the API return."""

        def located(members: Sequence[Member]) -> list[dict[str, Any]]:
            return [each.record() | {"span": each.span and [*each.span]} for each in members]

        return {
            "concepts": located(self.concepts),
            "rewritten": self.prompt,
            "candidates": located(_units(self.candidates)),
        }


def _units(members: Sequence[Member]) -> tuple[Member, ...]:
    parents = {member.concept.parent for member in members}
    return tuple(member for member in members if member.concept.id not in parents)
