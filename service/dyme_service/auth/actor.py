"""Who is acting, and what each role may do."""

from dataclasses import dataclass
from typing import Literal, get_args

from dyme_service.errors import Forbidden

Role = Literal["generator", "compliance", "auditor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
DEFAULT_TENANT = "default"
TRIAL_TENANT = ""
"""The tenant of trials in the console. No key and no licence can name it."""

GENERATORS: tuple[Role, ...] = ("generator", "compliance", "admin")
READERS: tuple[Role, ...] = ("compliance", "auditor", "admin")
OFFICERS: tuple[Role, ...] = ("compliance", "admin")
ADMINS: tuple[Role, ...] = ("admin",)


@dataclass(frozen=True)
class Actor:
    """The holder of a key, with its role and tenant."""

    id: str
    name: str
    role: Role
    tenant: str = DEFAULT_TENANT
    rate_limit: int | None = None
    """The most jobs that it may start in a minute."""

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id

    @property
    def visible_tenant(self) -> str | None:
        """The one tenant whose receipts it may read, or None for every tenant's."""
        return None if self.role in READERS else self.tenant

    def require(self, roles: tuple[Role, ...]) -> None:
        if self.role not in roles:
            wanted = " or ".join(roles)
            raise Forbidden(f"This key has the {self.role} role. Use one with the {wanted} role.")


SYSTEM = Actor("dyme", "", "admin")
"""The actor of changes that nobody makes: a date arrives, an adapter is published."""
COMMAND_LINE = Actor("command-line", "", "admin")
