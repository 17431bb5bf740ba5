"""Lists, adapters and actors for the tests of the policy side."""

import time
from datetime import timedelta

import numpy as np

from dyme.concepts.concept import Concept
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.canonical import digest_of
from dyme_adapters.release import Entry, Verification
from dyme_service.auth.actor import Actor
from dyme_service.policy.notices.notice import Submission
from dyme_service.settings import Settings
from dyme_service.wiring import Components

OFFICER = Actor("key_1", "legal", "compliance")
MODEL = "f" * 64
KING = "brand,series,character\nDisney,The Lion King,Simba\nDisney,The Lion King,Timon\n"
SIMBA, TIMON = "disney/the-lion-king/simba", "disney/the-lion-king/timon"
PASSED = Verification("passed", ("additive",), ("additive",), images=8, shown_before=8)
FAILED = Verification("failed", (), ("additive",), 8, 8, 5, reason="5 of 8 pictures still show it.")


def components_at(url, store, **settings):
    """The parts of a process on this database and store, with no server around them."""
    places = {"database": url, "store": str(store), "images": f"{store}-images"}
    return Components(Settings(embedder="none", **places, **settings))


def upload(components, text=KING, **fields):
    return components.notices.upload(Submission(text.encode(), "list.csv", **fields), OFFICER)


def invoked(components, prompt, tenant="default"):
    resolution = components.policies.current().resolve(prompt, tenant)
    return [member.concept.name for member in resolution.concepts]


def state(components, id):
    return components.concepts.statuses().state(Concept(tuple(id.split("/"))))


def entry(concept, recipe="instant", verification=PASSED, store=None, fingerprint=MODEL):
    """A release's entry for a concept. With a store, a small adapter is put there for it."""
    factors = Factors(np.ones((1, 4), np.float32), np.ones((4, 1), np.float32))
    adapter = Adapter(Manifest(concept.id, concept.name, fingerprint, recipe), {"to_v": factors})
    digest = store.put_adapter(adapter) if store else digest_of(adapter.to_bytes())
    return Entry(digest, concept.name, recipe, verification, concept.kind, concept.substitute)


def entries(components, *ids, **options):
    listed = components.policies.current().scope.upcoming
    return {id: entry(listed[id], **options) for id in ids or listed}


def clock(components, seconds=0):
    return components.database.clock() + timedelta(seconds=seconds)


def sleep_until(components, moment):
    while (left := (moment - clock(components)).total_seconds()) >= 0:
        time.sleep(left + 0.005)


def actions(components):
    return [entry.action for entry in reversed(components.audit.newest())]
