"""The authenticated caller, and the sets of roles that may generate, read or change the policy."""

from dataclasses import dataclass
from typing import Literal, get_args

from dyme_service.errors import Forbidden

Role = Literal["generator", "compliance", "auditor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
DEFAULT_TENANT = "default"
TRIAL_TENANT = ""
"""The tenant of prompts tried in the console. It is empty, so no key or licence can have it."""

GENERATORS: tuple[Role, ...] = ("generator", "compliance", "admin")
READERS: tuple[Role, ...] = ("compliance", "auditor", "admin")
OFFICERS: tuple[Role, ...] = ("compliance", "admin")
ADMINS: tuple[Role, ...] = ("admin",)


@dataclass(frozen=True)
class Actor:
    """An authenticated caller: the id, name, role and tenant of an API key."""

    id: str
    name: str
    role: Role
    tenant: str = DEFAULT_TENANT
    rate_limit: int | None = None
    """The most default images, and checks, that this key may ask for in a minute, or None."""

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id

    @property
    def visible_tenant(self) -> str | None:
        """The only tenant whose receipts this caller may read, or None if it may read all."""
        return None if self.role in READERS else self.tenant

    def require(self, roles: tuple[Role, ...]) -> None:
        if self.role not in roles:
            wanted = " or ".join(roles)
            raise Forbidden(f"This key has the {self.role} role. Use one with the {wanted} role.")


SYSTEM = Actor("dyme", "", "admin")
"""The audit log's actor for automatic changes, such as a notice taking effect on its date."""
COMMAND_LINE = Actor("command-line", "", "admin")
