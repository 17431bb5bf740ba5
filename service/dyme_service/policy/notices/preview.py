"""The dry run: what a list would do, found without changing anything."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver
from dyme_service.policy.risk import Risk

RECENT_PROMPTS = 2000
EXAMPLES = 5


@dataclass(frozen=True)
class Reach:
    """How a list would have met the most recent prompts."""

    checked: int
    matched: int
    examples: tuple[str, ...]
    by_concept: dict[str, int]
    """Prompts that invoke each node itself, most first."""

    @classmethod
    def of(cls, prompts: Sequence[str], invoked: Callable[[str], Sequence[str]]) -> "Reach":
        matched, by_concept = Counter[str](), Counter[str]()
        for prompt, times in Counter(prompts).items():
            if ids := invoked(prompt):
                matched[prompt] = times
                by_concept.update(dict.fromkeys(ids, times))
        examples = tuple(matched)[:EXAMPLES]
        return cls(len(prompts), matched.total(), examples, dict(by_concept.most_common()))


def by_names(*notices: Hierarchy) -> Callable[[str], list[str]]:
    """A function from a prompt to the ids that it invokes itself, by names alone.

    Embedding thousands of prompts would hold up the takedown.
    """
    bare = (Hierarchy(replace(c, descriptions=()) for c in each.values()) for each in notices)
    resolver = Resolver(Hierarchy.merge(bare))
    return lambda prompt: [m.concept.id for m in resolver.resolve(prompt).members if m.direct]


@dataclass(frozen=True)
class Preview:
    policy_version: int
    scheduled: bool
    concepts: tuple[Concept, ...]
    """Its unit concepts."""
    new: tuple[Concept, ...]
    covered: tuple[Concept, ...]
    """The unit concepts that are in force already."""
    lifted: tuple[Concept, ...]
    """What an amendment would stop covering."""
    risky: tuple[Risk, ...]
    recent_prompts: Reach
    warnings: tuple[str, ...]
