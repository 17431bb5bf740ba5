import threading

import pytest

import dyme
from dyme import demo
from dyme.demo.catalogue import characters
from dyme.demo.detector import detect
from tests.judges import FakeJudge
from tests.service.calls import (
    Gate,
    erased,
    finish,
    generate,
    key_for,
    metric,
    pictures,
    publish,
    refusal,
    status_of,
    submit,
    upload,
)
from tests.service.programs import wait_for


class ScriptedJudge(FakeJudge):
    """Sees, in each next image, the next concept of its script, if it is asked about that one."""

    name = "scripted"

    def __init__(self):
        self.script = []

    def sees(self, image, ids):
        return {self.script.pop(0) if self.script else None} & {*ids}


@pytest.fixture
def guarded(serve, model):
    def start(*script, **settings):
        judge = ScriptedJudge()
        server = serve(roles=["generate"], judge=judge, **settings)
        upload(server.admin, "Quillon", "Varnak")
        publish(server, model, "Quillon")
        judge.script += script
        return server

    return start


def outcomes(server):
    return [review.outcome for review in reversed(server.components.reviews.newest())]


def test_an_image_with_a_hit_is_drawn_again_once_and_its_siblings_are_not(guarded):
    server = guarded("quillon")
    job = generate(server.admin, "a horned hero", n=2, guidance_scale=1).json()
    assert [(c["id"], c["reason"]) for c in job["erasure"]["concepts"]] == [("quillon", "guard")]
    assert (job["erasure"]["guard"], job["erasure"]["applied"]) == ("retried", ["quillon"])
    assert {r.request.guidance_scale for r in server.components.receipts.find(job["id"])} == {1}
    assert sorted(r.guard for r in server.components.receipts.find(job["id"])) == [
        "passed",
        "retried",
    ]
    assert outcomes(server) == ["retried"]
    assert metric(server, "dyme_guard_hits_total") == 1


@pytest.mark.parametrize(
    ("script", "reported"),
    [
        (["quillon"] * 4, [("Quillon", False, "retried", 1), ("Quillon", True, "refused", 3)]),
        (["varnak"], [("Varnak", False, "refused", 1)]),
    ],
    ids=["a hit in every drawing", "no adapter to retry with"],
)
def test_a_hit_that_cannot_be_erased_is_refused(guarded, script, reported):
    server = guarded(*script)
    assert refusal(generate(server.admin, "a horned hero")) == (403, "output_blocked")
    reviews = reversed(server.components.reviews.newest())
    assert [(r.name, r.redrawn, r.outcome, r.times) for r in reviews] == reported
    assert metric(server, "dyme_guard_hits_total") == len(script)


def test_a_hit_on_a_redrawing_is_reviewed_though_the_next_drawing_passes(guarded):
    server = guarded("quillon", "quillon")
    assert generate(server.admin, "a horned hero").json()["erasure"]["guard"] == "retried"
    reviews = server.admin.get("/reviews").json()
    assert [(r["redrawn"], r["has_picture"]) for r in reviews] == [(True, True), (False, True)]


@pytest.mark.parametrize(
    ("mode", "verdict", "expected"), [("observe", "observed", ["observed"]), ("off", "off", [])]
)
def test_the_other_modes_leave_the_image_alone_and_say_so(guarded, mode, verdict, expected):
    server = guarded("quillon", guard=mode)
    job = generate(server.admin, "a horned hero").json()
    assert (job["erasure"]["guard"], erased(job), outcomes(server)) == (verdict, [], expected)


def test_a_licensed_concept_is_no_hit(guarded):
    server = guarded("quillon")
    server.admin.post("/licences", json={"tenant": "studio", "concept": "Quillon"})
    job = generate(key_for(server, tenant="studio"), "Quillon").json()
    assert (job["erasure"]["guard"], erased(job)) == ("passed", [])


def test_the_guard_looks_again_for_what_was_listed_while_the_job_ran(guarded, model):
    gate = Gate(model)
    server = guarded("brennoc", "brennoc", model=gate.model)
    with gate:
        job = submit(server.admin, "a horned hero")
        gate.reached()
        upload(server.admin, "Brennoc")
    assert finish(server.admin, job)["error"]["code"] == "output_blocked"


def test_the_real_judge_catches_a_second_name_that_the_list_does_not_hold(serve, judge):
    server = serve(roles=["generate"], judge=judge, concepts=demo.CONCEPTS)
    character = next(entry for entry in characters() if entry.second_name)
    dodging, clean = (
        server.admin.post("/generate", json={"prompt": prompt, "seed": 0}).json()
        for prompt in (f"{character.second_name} and a zebra", "a zebra")
    )
    assert (dodging["erasure"]["guard"], clean["erasure"]["guard"]) == ("retried", "passed")
    assert character.name not in detect(pictures(dodging))[0]
    (review,) = server.components.reviews.newest()
    assert review.alias == character.second_name


def test_a_worker_with_a_judge_refuses_a_composition_that_an_adapter_has_not_passed(guarded, model):
    server = guarded()
    reply = generate(server.admin, "Quillon", composition="fused")
    assert refusal(reply) == (403, "concept_blocked") and "under fused" in reply.text
    publish(server, model, "Quillon", under=("additive", "fused"))
    job = generate(server.admin, "Quillon", composition="fused").json()
    assert (job["erasure"]["composition"], job["erasure"]["applied"]) == ("fused", ["quillon"])


def test_other_tenants_pictures_leave_while_one_waits_for_the_judge(guarded, monkeypatch):
    server, looking, resume = guarded(), threading.Event(), threading.Event()
    for name in ("Quillon", "Varnak"):
        server.admin.post("/licences", json={"tenant": "studio", "concept": name})

    def slow(self, image, ids):
        looking.set()
        assert resume.wait(60)
        return ()

    monkeypatch.setattr(ScriptedJudge, "sees", slow)
    held = submit(server.admin, "a horned hero")
    assert looking.wait(60)
    assert generate(key_for(server, tenant="studio"), "a zebra").status_code == 200
    assert status_of(server.admin, held) == "running"
    resume.set()
    assert finish(server.admin, held)["status"] == "succeeded"


def test_other_tenants_pictures_leave_while_one_is_drawn_again(guarded):
    server = guarded("quillon")
    redrawn = submit(server.admin, "a horned hero", steps=100)
    wait_for(lambda: outcomes(server), "the guard's hit")
    other = generate(key_for(server, tenant="studio"), "a zebra", steps=1).json()
    assert finish(server.admin, redrawn)["erasure"]["guard"] == "retried"
    receipts = [server.components.receipts.find(job)[0] for job in (other["id"], redrawn)]
    assert receipts[0].created_at < receipts[1].created_at


def test_pipeline_and_the_server_make_the_same_plan(serve, judge, monkeypatch):
    server = serve(roles=["generate"], judge=judge, concepts=demo.CONCEPTS)
    pipeline, plans = dyme.Pipeline("demo"), []
    plan = pipeline._engine.plan
    monkeypatch.setattr(
        pipeline._engine, "plan", lambda *asked: plans.append(plan(*asked)) or plans[-1]
    )
    first, second = characters()[:2]
    for prompt, fields in [
        ("a zebra", {}),
        (first.name.upper(), {}),
        (f"{first.name} and {second.name} with an owl", {"guidance_scale": 1}),
        (f"({first.name}:1.3) and a zebra", {"weighted": True}),
        (f"{first.second_name} and a zebra", {}),
        ("a zebra", {"erase": [second.name]}),
    ]:
        job = server.admin.post("/generate", json={"prompt": prompt, "seed": 0} | fields).json()
        result, (receipt,) = (
            pipeline(prompt, seed=0, **fields),
            server.components.receipts.find(job["id"]),
        )
        assert receipt.plan == plans[-1].plan
        assert [vars(each) for each in receipt.concepts] == [*result.concepts]
        assert receipt.warnings == result.warnings
    assert len(plans) > 6, "the second name was drawn again"
