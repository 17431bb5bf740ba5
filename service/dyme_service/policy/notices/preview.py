"""The dry run: what a list would do, found without changing anything."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver
from dyme_service.db.database import now
from dyme_service.policy.notices.notice import Submission
from dyme_service.policy.notices.recording import check_amendable
from dyme_service.policy.notices.service import Notices
from dyme_service.policy.policies import Policies
from dyme_service.policy.risk import Risk, risks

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
    """Those that are in force already."""
    lifted: tuple[Concept, ...]
    """What an amendment would stop covering."""
    risky: tuple[Risk, ...]
    recent_prompts: Reach
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Previews:
    policies: Policies
    notices: Notices
    recent_prompts: Callable[[int], Sequence[str]]

    def of(self, submission: Submission) -> Preview:
        parsed, policy = self.notices.read(submission), self.policies.current()
        listed, before, replaces = parsed.hierarchy, policy.hierarchy, parsed.submission.replaces
        with self.policies.database.read() as tx:
            moment = now(tx)
            if replaces:
                check_amendable(tx, replaces)
        kept = policy.scope.without(replaces) if replaces else before
        return Preview(
            policy.version,
            scheduled=(parsed.submission.effective_at or moment) > moment,
            concepts=listed.leaves,
            new=tuple(c for c in listed.leaves if c.id not in before),
            covered=tuple(c for c in listed.leaves if c.id in before),
            lifted=tuple(c for c in before.leaves if c.id not in kept and c.id not in listed),
            risky=risks(listed),
            recent_prompts=self._reach(listed),
            warnings=parsed.warnings,
        )

    def _reach(self, listed: Hierarchy) -> Reach:
        prompts = self.recent_prompts(RECENT_PROMPTS)
        return Reach.of(prompts, by_names(listed)) if prompts else Reach(0, 0, (), {})
