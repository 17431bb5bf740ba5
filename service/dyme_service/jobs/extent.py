"""How far a policy reached for one tenant, so that a later one can tell what it adds."""

from collections.abc import Iterator
from dataclasses import dataclass

from dyme.concepts.concept import Concept
from dyme_service.policy.snapshot import Policy


@dataclass(frozen=True)
class PolicyExtent:
    """The notices that were in force, and the tenant's licences. It is small for any policy.

    A notice never changes, so new names, descriptions and pictures all come with a new number.
    """

    last_notice: int = 0
    scheduled: frozenset[int] = frozenset()
    """The notices up to the last that were not yet in force."""
    licensed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, policy: Policy, tenant: str) -> "PolicyExtent":
        notices = policy.scope.notices
        return cls(
            max((notice.number for notice in notices), default=0),
            frozenset(notice.number for notice in notices if notice.status == "scheduled"),
            _licensed(policy, tenant),
        )

    def added(self, policy: Policy, tenant: str) -> Iterator[Concept]:
        """The listings that `policy` may add. A withdrawal or a new licence adds none."""
        licence_ended = not self.licensed <= _licensed(policy, tenant)
        for notice in policy.scope.in_force:
            if licence_ended or notice.number > self.last_notice or notice.number in self.scheduled:
                yield from notice.hierarchy.values()

    def covers(self, policy: Policy, tenant: str) -> bool:
        return not any(self.added(policy, tenant))


def _licensed(policy: Policy, tenant: str) -> frozenset[str]:
    return frozenset(node for node in policy.licensed(tenant) if node in policy.hierarchy)
