"""The queue's rules in SQL, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dyme_service.auth.actor import Actor
from dyme_service.db.database import Database
from dyme_service.jobs.intake import enqueue
from dyme_service.jobs.leases import JobLeases
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.problem import CANCELLED, Throttled
from dyme_service.jobs.receipts import Receipts
from dyme_service.jobs.repository import JobRepository


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    database.migrate()
    yield database
    database.close()


def add(database, tenant="one", *, n=1, key=None, rate=None, limit=1000, prompt="a zebra"):
    caller = Actor(f"key-{tenant}", "", "generator", tenant, rate)
    return enqueue(database, GenerationParams(prompt, n=n), caller, key, limit)


def claim(database, model="model", seconds=60):
    return JobLeases(database, seconds).claim("worker", model)


def claims(database):
    return list(iter(lambda: claim(database), None))


def test_tenants_take_turns_by_the_image_whoever_came_first(database):
    for tenant, n, jobs in [("a", 4, 3), ("b", 1, 6)]:
        for _ in range(jobs):
            add(database, tenant, n=n)
    assert "".join(job.tenant for job in claims(database)) == "abbbabbba"


def test_a_stream_of_newcomers_does_not_starve_a_backlog(database):
    backlog = {add(database, "patient").id for _ in range(3)}
    for newcomer in range(9):
        add(database, f"tenant {newcomer}")
        backlog.discard(claim(database).id)
    assert not backlog


def test_a_full_queue_refuses_the_tenant_that_filled_it_but_not_anothers_first_job(database):
    for _ in range(3):
        add(database, "flood", limit=3)
    add(database, "quiet", limit=3)
    for tenant in ("flood", "quiet"):
        with pytest.raises(Throttled, match="waiting"):
            add(database, tenant, limit=3)


def test_racing_requests_cannot_pass_a_rate_limit_or_double_an_idempotent_job(database):
    with ThreadPoolExecutor(8) as pool:
        limited = [pool.submit(add, database, "limited", rate=3) for _ in range(8)]
        repeated = [pool.submit(add, database, key="once") for _ in range(8)]
    assert [type(each.exception()) for each in limited].count(Throttled) == 5
    assert len({each.result().id for each in repeated}) == 1


def test_failure_and_cancellation_free_an_idempotency_key(database):
    cancelled = add(database, key="k")
    JobRepository(database).cancel(cancelled)
    failed = add(database, key="k")
    JobLeases(database, 60).fail(claim(database), CANCELLED)
    assert len({cancelled.id, failed.id, add(database, key="k").id}) == 3


def test_racing_workers_claim_each_job_once(database):
    queued = sorted(add(database).id for _ in range(20))
    with ThreadPoolExecutor(4) as pool:
        taken = [job.id for share in pool.map(claims, [database] * 4) for job in share]
    assert sorted(taken) == queued


def test_a_worker_whose_lease_ran_out_can_no_longer_touch_the_job(database):
    leases = JobLeases(database, 60)
    add(database), add(database)
    silent, healthy = claim(database, seconds=-1), claim(database, seconds=-1)
    leases.renew([healthy])
    assert leases.take_back_expired() == 1
    successor = claim(database)
    leases.fail(silent, CANCELLED)
    leases.hand_back(silent)
    assert leases.renew([silent, successor]) == {(silent.id, successor.attempt)}
    assert JobRepository(database).find(silent.id).status == "running"


def test_a_job_fails_at_its_third_lost_worker_and_handing_back_does_not_count(database):
    leases, job, statuses = JobLeases(database, 60), add(database), []
    for _ in range(3):
        leases.hand_back(claim(database))
        if (claimed := claim(database)).deliveries:
            leases.deliver(claimed)
        leases.take_back_from("worker")
        statuses.append(JobRepository(database).find(job.id).status)
    assert statuses == ["queued", "queued", "failed"]


def test_a_job_kept_for_one_model_is_anyones_once_that_model_has_gone(database):
    leases, job = JobLeases(database, 60), add(database)
    leases.hand_back(claim(database, "new"), model="old")
    leases.unpin(live={"old", "new"})
    assert claim(database, "new") is None
    leases.unpin(live={"new"})
    assert claim(database, "new").id == job.id


def test_a_prompt_is_stored_exactly(database):
    add(database, prompt=(prompt := "'; -- \0 🦓 \\u0000"))
    assert Receipts(database).recent_prompts() == [claim(database).params.prompt] == [prompt]
