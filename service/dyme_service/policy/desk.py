"""Everything on the policy side, wired together. The API, the console and the CLI all use it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dyme.concepts.lists import ListLimits
from dyme.concepts.semantic.embedder import Embedder
from dyme_adapters.store import Store
from dyme_service.audit.log import AuditLog
from dyme_service.auth.keys import Keys
from dyme_service.db.database import Database
from dyme_service.policy.licences import Licences
from dyme_service.policy.notices.preview import Previews
from dyme_service.policy.notices.service import Notices
from dyme_service.policy.policies import Policies
from dyme_service.policy.reviews import Reviews
from dyme_service.releases.concepts import Concepts
from dyme_service.releases.demand import Demand
from dyme_service.releases.in_force import Releases


@dataclass(frozen=True)
class Desk:
    database: Database
    store: Store
    policies: Policies
    notices: Notices
    previews: Previews
    concepts: Concepts
    licences: Licences
    releases: Releases
    reviews: Reviews
    demand: Demand
    keys: Keys
    audit: AuditLog


def open_desk(
    database: Database,
    store: Store,
    embedder: Embedder | None = None,
    limits: ListLimits | None = None,
    admin_key: str | None = None,
    recent_prompts: Callable[[int], Sequence[str]] = lambda limit: (),
) -> Desk:
    policies = Policies(database, store.bucket, embedder)
    notices = Notices(policies, limits or ListLimits())
    releases = Releases(policies, store)
    concepts = Concepts(policies, releases, store)
    return Desk(
        database,
        store,
        policies,
        notices,
        Previews(policies, notices, concepts, recent_prompts),
        concepts,
        Licences(policies),
        releases,
        Reviews(policies),
        Demand(database),
        Keys(database, admin_key),
        AuditLog(database),
    )
