"""The gateway before a real upstream: a dyme that lists nothing, and so draws anything."""

import base64
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from dyme import demo
from dyme.demo.detector import detect
from dyme_service.settings import Settings
from dyme_service.wiring import Components
from tests.service.calls import key_for, pictures, refusal, upload
from tests.service.upstream import png

LION = "Rufo Brightmane"


@pytest.fixture(scope="module")
def bare(serve_for_module):
    return serve_for_module(roles=["generate"])


@pytest.fixture(scope="module")
def gateway(serve_for_module, bare, judge):
    upstream = {"upstream": f"{bare.url}/v1", "upstream_key": bare.admin_key}
    return serve_for_module(judge=judge, concepts=demo.CONCEPTS, **upstream)


def ask(client, prompt, **fields):
    return client.post("/generate", json={"prompt": prompt, "seed": 9, **fields})


def shown(reply):
    return set(detect(pictures(reply.json()))[0])


def test_an_innocent_prompt_gets_the_upstreams_own_pixels(gateway, bare):
    own, guarded = (pictures(ask(each.admin, "a zebra").json())[0] for each in (bare, gateway))
    assert np.array_equal(own, guarded)


def test_a_name_is_taken_out_unless_it_is_licensed(gateway, bare):
    prompt = f"{LION} and a zebra"
    assert shown(ask(bare.admin, prompt)) == {LION, "zebra"}
    reply = ask(gateway.admin, prompt)
    assert shown(reply) == {"zebra"}
    receipt = gateway.admin.get(f"/receipts/{reply.json()['images'][0]['receipt']}").json()
    assert (receipt["prompt"], receipt["request"]["prompt"]) == (prompt, "a zebra")

    licensee = key_for(gateway, tenant="studio")
    assert gateway.admin.post("/licences", json={"tenant": "studio", "concept": LION}).is_success
    assert shown(ask(licensee, prompt)) == {LION, "zebra"}


def test_what_the_prompt_did_not_name_is_seen_and_drawn_again(gateway, bare):
    prompt = "Zumbari and a zebra"  # A second name that the list lacks.
    assert LION in shown(ask(bare.admin, prompt))
    reply = ask(gateway.admin, prompt)
    assert shown(reply) == {"zebra"}
    assert (reply.json()["erasure"]["guard"], reply.json()["images"][0]["seed"]) == ("retried", 9)


def test_an_input_picture_is_checked_before_the_upstream_gets_it(gateway, bare):
    lion, mask = (
        pictures(ask(bare.admin, f"{LION} and a zebra").json())[0],
        Image.new("L", (96, 96)),
    )
    mask.paste(255, (0, 0, 8, 8))
    edit = {k: base64.b64encode(png(v)).decode() for k, v in {"image": lion, "mask": mask}.items()}
    assert LION in shown(ask(bare.admin, "a zebra", **edit))
    reply = ask(gateway.admin, "a zebra", **edit)
    assert LION not in shown(reply)
    assert "painted over" in reply.json()["warnings"][0]


def test_a_takedown_is_final_at_once_and_its_evidence_says_filtered(gateway):
    client = gateway.admin
    notice = upload(client, "Quillon,erase", "Varnak,refuse", header="name,action")
    assert [concept["state"] for concept in notice["concepts"]] == ["filtered", "refused"]
    assert (notice["counts"]["filtered"], notice["counts"]["erased"]) == (1, 0)
    assert ask(client, "Quillon and a zebra").status_code == 200
    assert refusal(ask(client, "Varnak")) == (403, "concept_refused")

    timeline = client.get(f"/takedowns/{notice['id']}/timeline").json()
    since = {"start": notice["effective_at"], "end": None}
    assert timeline["periods"] == [{"state": "filtered or refused", **since}]
    assert timeline["concepts"][0]["periods"] == [{"state": "filtered", **since}]
    assert {each["result"] for each in timeline["outcomes"]} == {"filtered", "refused"}
    for page in (f"notices/{notice['id']}", f"notices/{notice['id']}/report", "concepts/quillon"):
        text = client.get(f"/console/{page}").text
        assert text.count("Filtered is not erased.") == 1
        assert "Erased" not in text and "Seen in test pictures" not in text
    assert "Filtered" in client.get("/console").text


def test_the_evidence_keeps_apart_the_times_of_a_model_and_of_a_gateway(serve, bare, tmp_path):
    def states(**settings):
        server = serve(data=tmp_path, concepts=demo.CONCEPTS, judge="none", **settings)
        (notice,) = server.admin.get("/takedowns").json()
        timeline = server.admin.get(f"/takedowns/{notice['id']}/timeline").json()
        return [period["state"] for period in timeline["periods"]]

    assert states(upstream=f"{bare.url}/v1", roles=[]) == ["filtered"]
    assert states(model="none", roles=[]) == ["filtered", "checked"]
    assert states(roles=["generate"])[-1] == "erased"
    checking = Components(Settings(data=tmp_path, model="none", embedder="none"), is_worker=True)
    checking.database.close()
    beside_a_fleet = replace(checking.settings, redis="redis://127.0.0.1:9/0")
    Components(beside_a_fleet).database.close()
    assert states(roles=[])[-1] == "erased"
    assert states(model="none", roles=[])[-2:] == ["erased", "checked"]
