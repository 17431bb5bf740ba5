"""The queue's rules in SQL, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from dyme_service.auth.actor import Actor
from dyme_service.errors import NotFound
from dyme_service.jobs.intake import enqueue
from dyme_service.jobs.job import GENERATE, INSPECT, Inspection, InspectionJob
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.problem import CANCELLED, Throttled
from dyme_service.jobs.queue import JobQueue
from dyme_service.jobs.rate_limit import charge
from dyme_service.receipts.images import upload_key


@pytest.fixture
def queue(components):
    return JobQueue(components.database, 60)


def add(queue, tenant="one", *, n=1, key=None, limit=1000, prompt="a zebra"):
    caller = Actor(f"key-{tenant}", "", "generator", tenant)
    return enqueue(queue, GenerationParams(prompt, n=n), caller, key, limit)


def add_check(components, tenant):
    picture = Inspection("picture", upload_key("0" * 64), tenant)
    components.inspections.ask([picture], components.policies.current())


def claim(queue, offer="model", seconds=60, kind=GENERATE):
    return JobQueue(queue.database, seconds).claim(kind, "worker", offer)


def claims(queue, **options):
    return list(iter(lambda: claim(queue, **options), None))


def test_tenants_take_turns_in_every_kind_and_a_flood_of_one_kind_delays_no_other(
    components, queue
):
    for _ in range(6):
        add_check(components, "a"), add(queue, "b")
    for _ in range(2):
        add_check(components, "b"), add(queue, "a")
    assert "".join(job.tenant for job in claims(queue, kind=INSPECT, offer="judge")) == "aababaaa"
    assert "".join(job.tenant for job in claims(queue)) == "bbababbb"


def test_a_flood_of_checks_is_refused_without_shutting_out_anything_else(open_process):
    components = open_process(max_queued=2)
    add_check(components, "flood"), add_check(components, "flood")
    with pytest.raises(Throttled, match="waiting"):
        add_check(components, "flood")
    add_check(components, "quiet")
    add(components.jobs, "flood", limit=2)


def test_a_picture_waits_for_a_worker_that_can_see(components, queue):
    add_check(components, "one")
    queue.unpin(live={"model"})
    assert claim(queue, None, kind=INSPECT) is None
    assert claim(queue, "judge", kind=INSPECT).params.uploaded


def test_an_internal_job_is_hidden_even_from_its_tenant_and_by_a_plausible_id(queue):
    prompt = Inspection("prompt", "a job", "one")
    with queue.adding() as tx:
        queue.add(
            tx, InspectionJob(INSPECT, "0" * 32, "one", prompt, queue.database.clock()), 1, None
        )
    with pytest.raises(NotFound):
        queue.get("0" * 32, "one")
    assert queue.recent_prompts() == []


def test_tenants_take_turns_by_the_image_whoever_came_first(queue):
    for tenant, n, jobs in [("a", 4, 3), ("b", 1, 6)]:
        for _ in range(jobs):
            add(queue, tenant, n=n)
    assert "".join(job.tenant for job in claims(queue)) == "abbbabbba"


def test_a_stream_of_newcomers_does_not_starve_a_backlog(queue):
    backlog = {add(queue, "patient").id for _ in range(3)}
    for newcomer in range(9):
        add(queue, f"tenant {newcomer}")
        backlog.discard(claim(queue).id)
    assert not backlog


def test_a_full_queue_refuses_the_tenant_that_filled_it_but_not_anothers_first_job(queue):
    for _ in range(3):
        add(queue, "flood", limit=3)
    add(queue, "quiet", limit=3)
    for tenant in ("flood", "quiet"):
        with pytest.raises(Throttled, match="waiting"):
            add(queue, tenant, limit=3)


def test_racing_requests_cannot_pass_a_rate_limit_or_double_an_idempotent_job(queue):
    caller = Actor("key", "", "generator", "limited", 3)
    with ThreadPoolExecutor(8) as pool:
        limited = [pool.submit(charge, queue.database, caller, "images") for _ in range(8)]
        repeated = [pool.submit(add, queue, key="once") for _ in range(8)]
    assert [type(each.exception()) for each in limited].count(Throttled) == 5
    assert len({each.result().id for each in repeated}) == 1


def test_work_over_the_whole_rate_limit_is_let_in_alone_and_paid_off_in_time(queue, monkeypatch):
    caller = Actor("key", "", "generator", "one", 10)
    charge(queue.database, caller, "images", 50)
    charge(queue.database, caller, "checks")
    with pytest.raises(Throttled) as refused:
        charge(queue.database, caller, "images")
    assert 240 < refused.value.retry_after <= 300
    later = queue.database.clock() + timedelta(seconds=refused.value.retry_after)
    monkeypatch.setattr("dyme_service.jobs.rate_limit.now", lambda _: later)
    charge(queue.database, caller, "images")
    with pytest.raises(Throttled, match="counts as 50"):
        charge(queue.database, caller, "images", 50)


def test_failure_and_cancellation_free_an_idempotency_key(queue):
    cancelled = add(queue, key="k")
    queue.cancel(cancelled)
    failed = add(queue, key="k")
    queue.fail(claim(queue), CANCELLED)
    assert len({cancelled.id, failed.id, add(queue, key="k").id}) == 3


def test_racing_workers_claim_each_job_once(queue):
    queued = sorted(add(queue).id for _ in range(20))
    with ThreadPoolExecutor(4) as pool:
        taken = [job.id for share in pool.map(claims, [queue] * 4) for job in share]
    assert sorted(taken) == queued


def test_a_worker_whose_lease_ran_out_can_no_longer_touch_the_job(queue):
    add(queue), add(queue)
    silent, healthy = claim(queue, seconds=-1), claim(queue, seconds=-1)
    queue.renew([healthy])
    assert queue.take_back_expired() == 1
    successor = claim(queue)
    queue.fail(silent, CANCELLED)
    queue.hand_back(silent)
    assert queue.renew([silent, successor]) == {(silent.id, successor.attempt)}
    assert queue.find(silent.id).status == "running"


def test_a_job_fails_at_its_third_lost_worker_and_handing_back_does_not_count(queue):
    job, statuses = add(queue), []
    for _ in range(3):
        queue.hand_back(claim(queue))
        if (claimed := claim(queue)).deliveries:
            queue.count_delivery(claimed)
        queue.take_back_from(GENERATE, "worker")
        statuses.append(queue.find(job.id).status)
    assert statuses == ["queued", "queued", "failed"]


def test_a_job_kept_for_one_model_is_anyones_once_that_model_has_gone(queue):
    job = add(queue)
    queue.hand_back(claim(queue, "new"), needs="old")
    queue.unpin(live={"old", "new"})
    assert claim(queue, "new") is None
    queue.unpin(live={"new"})
    assert claim(queue, "new").id == job.id


def test_a_prompt_is_stored_exactly(queue):
    add(queue, prompt=(prompt := "'; -- \0 🦓 \\u0000"))
    assert queue.recent_prompts() == [claim(queue).params.prompt] == [prompt]
