"""`action: refuse`: final on acknowledgement, with no adapter and no training."""

import pytest

from dyme_service.workers.training.queue import TrainingQueue
from dyme_training.settings import TrainSettings
from tests.service.calls import generate, key_for, publish, refusal, upload
from tests.service.console.visitor import Visitor, new_key
from tests.service.workers.test_guard import ScriptedJudge

REFUSED = (403, "concept_refused")


@pytest.fixture
def judge():
    return ScriptedJudge()


@pytest.fixture
def server(serve, judge):
    return serve(roles=["generate"], judge=judge)


def states(server):
    return {each["name"]: each["state"] for each in server.admin.get("/concepts").json()}


def test_a_refusal_is_final_and_untrained_where_a_block_is_neither(server):
    rows = ["Stars,Ann Quillon,refuse,", "Stars,Bo Tesk,refuse,always", "Acme,Varnak,,"]
    notice = upload(server.admin, *rows, header="brand,character,action,match")
    assert [each["state"] for each in notice["concepts"]] == ["refused", "refused", "blocked"]
    for prompt in ("Ann Quillon", "Varnak and Ann Quillon", "Bo Tesk"):
        reply = generate(server.admin, prompt)
        assert refusal(reply) == REFUSED and "retry-after" not in reply.headers
    blocked = generate(server.admin, "Varnak")
    assert refusal(blocked) == (403, "concept_blocked") and int(blocked.headers["retry-after"])
    assert generate(server.admin, "a zebra").status_code == 200

    work = TrainingQueue("f" * 64, TrainSettings(), True).next(
        server.components.policies.current(), {}, ()
    )
    assert [concept.name for concept in work.concepts] == ["Acme", "Varnak"]
    assert server.admin.get("/training").json()["concepts"]["refused"] == 2

    server.admin.post("/licences", json={"tenant": "agency", "concept": "Ann Quillon"})
    assert generate(key_for(server, tenant="agency"), "Ann Quillon").status_code == 200


def test_a_stricter_notice_withholds_what_was_erased_until_it_is_withdrawn(server, model):
    upload(server.admin, "Quillon")
    publish(server, model, "Quillon")
    job = generate(server.admin, "Quillon").json()
    strict = upload(server.admin, "Quillon", action="refuse")
    assert refusal(generate(server.admin, "Quillon")) == REFUSED
    assert server.admin.get(f"/jobs/{job['id']}").json()["error"]["code"] == "concept_refused"

    amended = upload(server.admin, "Quillon", "Varnak", replaces=strict["id"])
    assert states(server) == {"Quillon": "refused", "Varnak": "refused"}
    timeline = server.admin.get(f"/takedowns/{amended['id']}/timeline").json()
    assert timeline["erased_at"] == timeline["effective_at"]
    server.admin.post(f"/takedowns/{amended['id']}/withdraw")
    assert states(server) == {"Quillon": "erased"}
    assert generate(server.admin, "Quillon").status_code == 200


def test_a_brand_is_refused_at_once_for_one_member_while_its_notice_waits_for_another(serve):
    server = serve(roles=())
    rows = "Acme,Ann Quillon,refuse", "Acme,Varnak,"
    notice = upload(server.admin, *rows, header="brand,character,action")
    timeline = server.admin.get(f"/takedowns/{notice['id']}/timeline").json()
    since = {each["name"]: each["erased_at"] for each in timeline["concepts"]}
    assert since == dict.fromkeys(["Acme", "Ann Quillon"], notice["effective_at"]) | {
        "Varnak": None
    }
    assert timeline["erased_at"] is None
    page = Visitor(server, new_key(server, "auditor")).open(f"/console/notices/{notice['id']}")
    assert "All erased or refused Not yet" in page.text


def test_a_picture_that_shows_it_is_refused_and_not_drawn_again(server, judge, model):
    stored = generate(server.admin, "a singer").json()
    upload(server.admin, "Quillon", action="refuse")
    publish(server, model, "Quillon")
    judge.script += ["quillon", "quillon"]
    reply = generate(server.admin, "a singer")
    assert refusal(reply) == REFUSED and 'The image showed \\"Quillon' in reply.text
    assert server.admin.get(f"/jobs/{stored['id']}").json()["error"]["code"] == "concept_refused"


def test_the_console_refuses_a_whole_notice_and_says_so(serve):
    server = serve(roles=())
    officer = Visitor(server, new_key(server, "compliance")).preview("Ann Quillon", action="refuse")
    assert "Every row is refused" in officer.text and "Allowed Refused" in officer.text
    assert "1 of 1 concept refused" in officer.press("Put it in force").text
    assert "No training worker" not in officer.text
    notice = officer.page.url.path
    assert "Requests for 1 of its 1 concept are refused" in officer.open(f"{notice}/report").text
    officer.open(notice).press("Amend").press("Preview", {"file": ("b.csv", "Bo Tesk")})
    assert "Every row is refused" in officer.text
