"""Whether an image that was drawn under one policy may leave under another."""

from collections.abc import Sequence
from dataclasses import dataclass

from dyme.concepts.resolution import NAMED, Resolution
from dyme.erasure.plan import Plan
from dyme_service.jobs.params import GenerationParams
from dyme_service.policy.snapshot import Policy


def subset_of(
    params: GenerationParams, tenant: str, policy: Policy, flagged: Sequence[str] = ()
) -> Resolution:
    """Resolve an accepted job, passing over what it asked to erase that is no longer listed."""
    erase = [name for name in params.erase if policy.hierarchy.find(name)]
    return policy.resolve(
        params.prompt, tenant, erase, [c for c in flagged if c in policy.hierarchy]
    )


@dataclass(frozen=True)
class Coverage:
    """What an image's erasure took care of."""

    scope_version: int
    """The version that it is known to satisfy, or -1 if descriptions were not being matched."""
    prompt: str
    """The prompt with its names spelt as they were listed."""
    members: dict[str, bool]
    """By concept id: whether it was direct, so that its adapter could not stay idle."""
    edits: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each edited prompt that the model read, with the ids of the concepts whose adapters ran."""

    @classmethod
    def of(cls, resolution: Resolution, policy: Policy, plans: Sequence[Plan] = ()) -> "Coverage":
        members = {member.concept.id: member.direct for member in resolution.members}
        read = {(p.request.prompt, tuple(each.concept for each in p.adapters)) for p in plans}
        edits = tuple(sorted(each for each in read if each[0] != resolution.prompt))
        version = policy.scope_version if resolution.complete else -1
        return cls(version, resolution.prompt, members, edits)

    def holds(self, params: GenerationParams, tenant: str, policy: Policy) -> bool:
        """Whether the image may leave under `policy`. A subset that shrank is still covered."""
        if policy.scope_version == self.scope_version:
            return True
        needed = subset_of(params, tenant, policy)
        if self.unerased(needed):
            return False
        for text, adapted in self.edits:  # A new notice may list a stand-in.
            found = policy.resolve(text, tenant)
            erased = set(adapted) - {member.concept.id for member in found.refused}
            if any(m.reason in NAMED and m.concept.id not in erased for m in found.members):
                return False
        # A new alias of a member leaves the subset as it was, but its adapter never saw that word.
        return self.prompt in (needed.prompt, policy.resolve(self.prompt, tenant).prompt)

    def unerased(self, needed: Resolution) -> tuple[str, ...]:
        """The ids of the members of `needed` that the erasure did not take care of."""
        if needed.refused:
            return tuple(member.concept.id for member in needed.refused)
        members = ((member.concept.id, member.direct) for member in needed.members)
        return tuple(id for id, direct in members if self.members.get(id, -1) < direct)
