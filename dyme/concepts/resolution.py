"""The erasure subset of one prompt, with the reason for each member."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from dyme.concepts.concept import Concept, is_within
from dyme.concepts.segments import Segment

Reason = Literal[
    "name", "alias", "typo", "ancestor", "description", "requested", "always", "guard", "picture"
]
NAMED: tuple[Reason, ...] = ("name", "alias", "typo")
"""The reasons for which a prompt's own words name a concept, the plainest first."""


@dataclass(frozen=True, slots=True)
class Member:
    """A concept that a prompt invokes, and why."""

    concept: Concept
    reason: Reason = "name"
    matched: str = ""
    """The words that invoked it or its ancestor, as typed. Empty for `always` and `guard`."""
    direct: bool = True
    """False if it came only through an ancestor."""

    def record(self) -> dict[str, str]:
        """The fields that a receipt shows."""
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
    """The erasure subset: every node whose adapter is needed."""
    candidates: tuple[Member, ...] = ()
    """Doubtful matches, none a member and none licensed. They rewrite nothing and block nothing."""
    complete: bool = True
    """False if descriptions could not be matched, so that members may be missing."""
    refused: tuple[Member, ...] = ()
    """The members whose action is `refuse`. With any, nothing may be drawn."""
    segments: tuple[Segment, ...] = ()
    """The parsed prompt, which planning edits."""
    resolve_edit: Callable[[str], "Resolution"] | None = field(default=None, compare=False)
    """Finds the listed names in a text that dyme wrote, under the same list and licences."""

    @property
    def has_listed_name(self) -> bool:
        """Whether the prompt surely names a listed concept, licensed or not."""
        return any(segment.cover in ("name", "licence") for segment in self.segments)

    @cached_property
    def concepts(self) -> tuple[Member, ...]:
        """The members that have no member below them: the unit concepts."""
        return _units(self.members)

    def licensed_by(self, nodes: Set[str]) -> tuple[Member, ...]:
        """The unit concepts that the prompt itself invokes, and that lie at or under `nodes`."""
        invoked = (member for member in self.members if member.reason != "always")
        return _units([member for member in invoked if is_within(member.concept.id, nodes)])

    def record(self) -> dict[str, Any]:
        """The unit concepts and candidates, and the prompt, as the CLI and the API give them."""
        return {
            "concepts": [member.record() for member in self.concepts],
            "rewritten": self.prompt,
            "candidates": [candidate.record() for candidate in _units(self.candidates)],
        }


def _units(members: Sequence[Member]) -> tuple[Member, ...]:
    parents = {member.concept.parent for member in members}
    return tuple(member for member in members if member.concept.id not in parents)
