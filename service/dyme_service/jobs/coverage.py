"""What a job records of the policy that it ran under, so that a later one can be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dyme.concepts.concept import Concept
from dyme.concepts.resolution import NAMED, Resolution
from dyme.erasure.plan import Plan
from dyme_service.jobs.params import GenerationParams
from dyme_service.policy.snapshot import Policy


def subset_of(
    params: GenerationParams, tenant: str, policy: Policy, flagged: Sequence[str] = ()
) -> Resolution:
    """Resolve an accepted job's prompt. Names in `erase` that are no longer listed are ignored."""
    erase = [name for name in params.erase if policy.hierarchy.find(name)]
    return policy.resolve(
        params.prompt, tenant, erase, [c for c in flagged if c in policy.hierarchy]
    )


@dataclass(frozen=True)
class Coverage:
    """The concepts that were erased from an image, and the prompts that the model read."""

    scope_version: int
    """The policy version that the image satisfies, or -1 if descriptions were not matched."""
    prompt: str
    """The prompt with its names spelt as they were listed."""
    members: dict[str, bool]
    """For each concept's id, whether it was invoked directly, so that its adapter had to run."""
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
        """The ids of the concepts in `needed` that were not erased from the image."""
        if needed.refused:
            return tuple(member.concept.id for member in needed.refused)
        members = ((member.concept.id, member.direct) for member in needed.members)
        return tuple(id for id, direct in members if self.members.get(id, -1) < direct)


@dataclass(frozen=True)
class PolicyExtent:
    """A compact summary of a policy for one tenant: its notices, corrections and licences.

    A notice never changes, so new names, descriptions and pictures all come with a new number.
    """

    last_notice: int = 0
    scheduled: frozenset[int] = frozenset()
    """The numbers of the notices that were received, but not yet in force."""
    licensed: frozenset[str] = frozenset()
    corrections_version: int = 0

    @classmethod
    def of(cls, policy: Policy, tenant: str) -> "PolicyExtent":
        notices = policy.scope.notices
        return cls(
            max((notice.number for notice in notices), default=0),
            frozenset(notice.number for notice in notices if notice.status == "scheduled"),
            _licensed(policy, tenant),
            policy.corrections.version,
        )

    def added(self, policy: Policy, tenant: str) -> Iterator[Concept]:
        """The concepts that `policy` may forbid beyond this. Withdrawals and grants add none."""
        licence_ended = not self.licensed <= _licensed(policy, tenant)
        for notice in policy.scope.in_force:
            if licence_ended or notice.number > self.last_notice or notice.number in self.scheduled:
                yield from notice.hierarchy.values()

    def covers(self, policy: Policy, tenant: str) -> bool:
        """Whether a picture that was clear under this extent is clear under `policy`."""
        corrected = policy.corrections.stricter_version > self.corrections_version
        return not corrected and not any(self.added(policy, tenant))


def _licensed(policy: Policy, tenant: str) -> frozenset[str]:
    return frozenset(node for node in policy.licensed(tenant) if node in policy.hierarchy)
