"""The rule for whatever leaves the server: its last step is to read the policy in force again.

Deciding can take seconds, as when a process first builds its resolver, and a takedown may land
meanwhile. The answer is then thrown away, and decided again under the new policy.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy

T = TypeVar("T")


class PolicyChanged(Exception):
    """The policy that an answer was decided under is no longer in force."""


def require_unchanged(decided_under: Policy, latest: Policy) -> None:
    """Raise PolicyChanged if the two policies differ in their notices or their licences."""
    if latest.scope_version != decided_under.scope_version:
        raise PolicyChanged


def under_latest_policy(policies: Policies, decide: Callable[[Policy], T]) -> T:
    """Call `decide` until the policy that it was given is still in force when it returns."""
    while True:
        with suppress(PolicyChanged):
            answer = decide(policy := policies.current())
            # Loading a new version takes time too, so the last read is one that loads nothing.
            while (latest := policies.current()).version != policy.version:
                require_unchanged(policy, latest)
                policy = latest
            return answer
