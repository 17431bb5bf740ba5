"""Lists, adapters and actors for the tests of the policy side."""

import time
from datetime import timedelta

import numpy as np

from dyme.erasure.composition import COMPOSITIONS
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.canonical import digest_of
from dyme_adapters.release import Entry, Verification
from dyme_adapters.store import Store
from dyme_service.auth.actor import Actor
from dyme_service.db.database import Database, now
from dyme_service.policy.desk import open_desk
from dyme_service.policy.notices.notice import Submission

OFFICER = Actor("key_1", "legal", "compliance")
MODEL = "f" * 64
KING = "brand,series,character\nDisney,The Lion King,Simba\nDisney,The Lion King,Timon\n"
SIMBA, TIMON = "disney/the-lion-king/simba", "disney/the-lion-king/timon"
PASSED = Verification("passed", COMPOSITIONS, COMPOSITIONS, images=8, shown_before=8)
FAILED = Verification("failed", (), COMPOSITIONS, 8, 8, 5, reason="5 of 8 pictures still show it.")


def desk_at(url, store, **options):
    database = Database(url)
    database.migrate()
    return open_desk(database, Store(store), **options)


def upload(desk, text=KING, **fields):
    return desk.notices.upload(Submission(text.encode(), "list.csv", **fields), OFFICER)


def invoked(desk, prompt, tenant="default"):
    resolution = desk.policies.current().resolve(prompt, tenant)
    return [member.concept.name for member in resolution.concepts]


def state(desk, id):
    return desk.concepts.states().state(id)


def entry(concept, recipe="instant", verification=PASSED, store=None, fingerprint=MODEL):
    """A release's entry for a concept. With a store, a small adapter is put there for it."""
    factors = Factors(np.ones((1, 4), np.float32), np.ones((4, 1), np.float32))
    adapter = Adapter(Manifest(concept.id, concept.name, fingerprint, recipe), {"to_v": factors})
    digest = store.put_adapter(adapter) if store else digest_of(adapter.to_bytes())
    return Entry(digest, concept.name, recipe, verification, concept.kind, concept.substitute)


def entries(desk, *ids, **options):
    listed = desk.policies.current().scope.upcoming
    return {id: entry(listed[id], **options) for id in ids or listed}


def clock(desk, seconds=0):
    with desk.database.read() as tx:
        return now(tx) + timedelta(seconds=seconds)


def sleep_until(desk, moment):
    while (left := (moment - clock(desk)).total_seconds()) >= 0:
        time.sleep(left + 0.005)


def actions(desk):
    return [entry.action for entry in reversed(desk.audit.newest())]
