"""The dry run: what a list would do, found without changing anything."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists.advice import too_wide
from dyme.concepts.resolver import Resolver
from dyme_service.policy.names import Names, needs_context
from dyme_service.policy.notices.effect import DatedRule, Effect, effect_of
from dyme_service.policy.notices.notice import Notice
from dyme_service.policy.notices.recording import ParsedNotice
from dyme_service.policy.notices.transitions import receive
from dyme_service.policy.snapshot import Policy

RECENT_PROMPTS = 2000
MAX_EXAMPLES = 5


@dataclass(frozen=True)
class Risk:
    """One name of a concept, why it may match too much, and what to do about it."""

    concept: str
    name: str
    reason: str


def _risks(hierarchy: Hierarchy) -> tuple[Risk, ...]:
    found = []
    for concept in hierarchy.values():
        if concept.match == "always":
            found.append(Risk(concept.id, concept.name, "It is erased from every request."))
        for name, advice in too_wide(concept, hierarchy, initials=True):
            found.append(Risk(concept.id, name, f"It {advice}"))
    return tuple(found)


@dataclass(frozen=True)
class PromptMatches:
    """How a list would have met the most recent prompts."""

    checked: int
    matched: int
    examples: tuple[str, ...]
    by_concept: dict[str, int]
    """Prompts that invoke each node itself, most first."""

    @classmethod
    def of(cls, prompts: Sequence[str], invoked: Callable[[str], Sequence[str]]) -> "PromptMatches":
        matched, by_concept = Counter[str](), Counter[str]()
        for prompt, times in Counter(prompts).items():
            if ids := invoked(prompt):
                matched[prompt] = times
                by_concept.update(dict.fromkeys(ids, times))
        examples = tuple(matched)[:MAX_EXAMPLES]
        return cls(len(prompts), matched.total(), examples, dict(by_concept.most_common()))


def by_names(*notices: Hierarchy) -> Callable[[str], list[str]]:
    """A function from a prompt to the ids that it invokes itself, by names alone.

    Embedding thousands of prompts would hold up the takedown.
    """
    resolver = Resolver(Hierarchy.merge(notices), by_name_only=True)
    return lambda prompt: [m.concept.id for m in resolver.resolve(prompt).members if m.direct]


@dataclass(frozen=True)
class Preview:
    notice: Notice
    """The notice that the upload would make or, if it is `repeated`, the one that it would give."""
    effect: Effect
    new: tuple[Concept, ...]
    covered: dict[str, tuple[Concept, ...]]
    """By id, the unit concepts whose names match today, and what each is matched as."""
    risky: tuple[Risk, ...]
    recent_prompts: PromptMatches

    @property
    def gains(self) -> list[DatedRule]:
        """What it adds besides its new unit concepts."""
        new = {concept.id for concept in self.new}
        return [r for r in self.effect.gains if r.kind != "name" or r.concept.id not in new]


def preview_of(
    parsed: ParsedNotice, policy: Policy, now: datetime, recent_prompts: Sequence[str]
) -> Preview:
    live, listed = policy.scope.notices, parsed.hierarchy
    if twin := parsed.twin_among(live, live, now):
        notice, changed = repeat_of(twin), []
    else:
        changed = receive(live, parsed.notice(policy.version + 1, now, ""))
        notice = changed[0]
    today, covered = Names(policy.hierarchy), {}
    for leaf in listed.leaves:
        find = today.meant if needs_context(leaf, leaf.name) else today.invoked
        if found := find(leaf.name):
            covered[leaf.id] = found
    return Preview(
        notice,
        effect_of(policy, changed, now),
        new=tuple(leaf for leaf in listed.leaves if leaf.id not in covered),
        covered=covered,
        risky=_risks(listed),
        recent_prompts=(
            PromptMatches.of(recent_prompts, by_names(listed))
            if recent_prompts
            else PromptMatches(0, 0, (), {})
        ),
    )


def repeat_of(twin: Notice) -> Notice:
    warning = f"This file was already uploaded, as notice {twin.id}. Nothing has changed."
    return replace(twin, warnings=(warning, *twin.warnings), repeated=True)
