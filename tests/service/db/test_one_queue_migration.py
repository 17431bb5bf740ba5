"""Migration 0009 keeps the jobs, the inspections and the workers that earlier releases stored."""

from datetime import UTC, datetime

import pytest

from dyme_adapters.canonical import canonical_json, digest_of
from dyme_service.auth.actor import Actor
from dyme_service.errors import Invalid
from dyme_service.jobs.coverage import PolicyExtent
from dyme_service.jobs.intake import enqueue
from dyme_service.jobs.job import GENERATE, INSPECT, Inspection
from dyme_service.jobs.params import GenerationParams
from tests.service.db.earlier import start_as

QUEUED, FINISHED, THEN = "a" * 32, "b" * 32, datetime(2020, 1, 1, tzinfo=UTC)
CALLER = Actor("key", "", "generator", "acme", None)
REQUEST = {"prompt": "a zebra", "negative_prompt": "", "n": 2, "format": "png", "erase": []}
REQUEST |= dict.fromkeys(["steps", "guidance_scale", "width", "height", "scheduler", "composition"])
ERASURE = {"concepts": [], "applied": [], "composition": "additive", "policy_version": 0}
RESULT = {
    "images": [{"key": f"{FINISHED}/1.png", "seed": 0, "receipt": f"{FINISHED}-0"}],
    "warnings": [],
    "erasure": ERASURE | {"release": "", "guard": "passed"},
    "coverage": {"scope_version": 0, "prompt": "a zebra", "members": {}},
}
FACTS = {"name": "m", "fingerprint": "f", "width": 8, "height": 8, "size_step": 8, "token_limit": 9}


def record(value):
    return {"format": 1, "value": value}


def old_job(id, sent_seed, request, **columns):
    return {
        **{"id": id, "tenant": "acme", "key_id": "key", "request_id": "", "link_secret": "s"},
        **{"turn": 1, "attempt": 0, "deliveries": 0, "created_at": THEN},
        "idempotency_key": digest_of(id.encode()),
        "body_digest": digest_of(canonical_json(record(REQUEST | {"seed": sent_seed})).encode()),
        "request": record(REQUEST | request),
        **columns,
    }


def old_rows():
    later_fields = {"weighted": False, "loras": [], "edit": None}
    yield "jobs", old_job(QUEUED, None, {"seed": 41} | later_fields, status="queued", model="f")
    yield "jobs", old_job(FINISHED, 0, {"seed": 0}, status="succeeded", result=record(RESULT))
    picture = {"subject": "picture", "tenant": "acme", "changed_at": THEN}
    answer = {"status": "done", "findings": record({"extent": {}, "judge": "demo"})}
    yield "inspections", picture | {"key": f"{FINISHED}/1.png"} | answer
    yield "inspections", picture | {"key": "checks/left/1", "status": "running"}
    worker = {"facts": FACTS, "composition": "additive", "judge": "demo"}
    for id, guard in (("of 0.1.0", {}), ("of 0.2.0", {"guard": "observe"})):
        yield "workers", {"id": id, "ability": record(worker | guard), "alive_until": THEN}
    alive = {"alive_until": THEN.replace(year=2999)}
    yield "inspection_workers", {"id": "of 0.2.0", "sees": True, "enforces": False} | alive


@pytest.fixture
def migrated(database_url, open_process):
    start_as("0.2.0", database_url, old_rows())
    return open_process()


def test_jobs_keep_their_place_their_results_and_their_idempotency_keys(migrated):
    queue = migrated.jobs
    assert queue.get(FINISHED, "acme").result.extent == PolicyExtent()
    for id, seed in ((QUEUED, None), (FINISHED, 0)):
        assert enqueue(queue, GenerationParams("a zebra", n=2, seed=seed), CALLER, id, 9).id == id
        with pytest.raises(Invalid, match="another body"):
            enqueue(queue, GenerationParams("a zebra", n=2, seed=41), CALLER, id, 9)
    assert queue.claim(GENERATE, "worker", "another model") is None
    assert queue.claim(GENERATE, "worker", "f").params.seed == 41


def test_findings_are_remembered_and_a_picture_that_was_left_still_expires(migrated):
    stored = Inspection("picture", f"{FINISHED}/1.png", "acme")
    (findings,) = migrated.inspections.findings([stored], migrated.policies.current())
    assert findings.judge == "demo"
    assert migrated.jobs.claim(INSPECT, "worker", "judge").params.key == "checks/left/1"
    assert "checks/left" in migrated.jobs.expired(60, 9)


def test_the_last_workers_still_say_what_the_fleet_can_do(migrated):
    assert migrated.registry.guard() == "observe"
    assert [(each.sees, each.enforces) for each in migrated.registry.live_inspectors()] == [
        (True, False)
    ]
