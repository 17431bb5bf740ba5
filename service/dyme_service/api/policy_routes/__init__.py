"""The routes of the policy side. They parse and delegate, and hold no rule."""

from dyme_service.api.policy_routes import (
    audit,
    concepts,
    keys,
    licences,
    receipts,
    releases,
    reviews,
    takedowns,
)

routers = [
    module.router
    for module in (takedowns, concepts, licences, releases, reviews, receipts, audit, keys)
]
