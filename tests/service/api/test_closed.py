"""Closed by default: a listed concept is drawn with its adapter, or not at all."""

import pytest

from dyme import demo
from dyme.demo.detector import detect
from dyme.models.decoder import Decoder, Picture
from dyme_adapters.errors import StoreError
from tests.service.calls import (
    generate,
    key_for,
    pictures,
    publish,
    random_adapter,
    refusal,
    upload,
)


@pytest.fixture(scope="module")
def server(serve_for_module):
    return serve_for_module(roles=["generate"], concepts=demo.CONCEPTS, outage_seconds=0)


@pytest.fixture(scope="module")
def licensee(server):
    """A caller who gets the bare model, and so shows that there was something to erase."""
    grant = {"tenant": "studio", "concept": "Rufo Brightmane"}
    server.admin.post("/licences", json=grant).raise_for_status()
    return key_for(server, tenant="studio")


def test_a_listed_concept_with_no_adapter_is_blocked_until_it_has_one(server, model):
    upload(server.admin, "Quillon")
    blocked = generate(server.admin, "Quillon and a zebra")
    assert refusal(blocked) == (403, "concept_blocked")
    assert "Quillon" in blocked.json()["error"]["message"]
    publish(server, model, "Quillon")
    assert generate(server.admin, "Quillon and a zebra").json()["erasure"]["applied"] == ["quillon"]


@pytest.mark.parametrize("name", ["Corruptus", "Missingus", "Foreignus", "Misfitus"])
def test_an_unusable_adapter_refuses_its_prompts_and_no_others(server, model, name):
    upload(server.admin, name)
    flaws = {"Foreignus": {"fingerprint": "0" * 64}, "Misfitus": {"rename": "no.{}".format}}
    (entry,) = publish(server, model, random_adapter(model, name, **flaws.get(name, {}))).values()
    file = server.settings.data / "store" / "adapters" / f"{entry.digest}.safetensors"
    if name == "Corruptus":
        file.write_bytes(file.read_bytes()[:-4] + b"\0\0\0\0")
    if name == "Missingus":
        file.unlink()
    reply = generate(server.admin, f"{name} and a zebra")
    assert refusal(reply) == (403, "concept_blocked")
    assert str(server.settings.data) not in reply.text
    if name in ("Corruptus", "Missingus"):
        assert server.admin.get(f"/concepts/{name.lower()}").json()["state"] == "blocked"
    assert generate(server.admin, "a zebra").status_code == 200


def test_an_unreachable_store_is_a_503_and_never_the_bare_model(server, model, monkeypatch):
    def unreachable(digest):
        raise StoreError("The store cannot be used.")

    upload(server.admin, "Varnak")
    publish(server, model, "Varnak")
    with monkeypatch.context() as outage:
        outage.setattr(server.components.store, "adapter", unreachable)
        assert refusal(generate(server.admin, "Varnak")) == (503, "unavailable")
    assert generate(server.admin, "Varnak").json()["erasure"]["applied"] == ["varnak"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"guidance_scale": 0},
        {"guidance_scale": 1},
        {"steps": 2},
        {"negative_prompt": "Rufo Brightmane"},
        {"negative_prompt": "an owl"},
    ],
    ids=str,
)
def test_no_request_option_brings_a_concept_back(server, licensee, options):
    body = {"prompt": "Rufo Brightmane and a zebra", "n": 2, "seed": 0, **options}
    bare = licensee.post("/generate", json=body | {"n": 1}).json()
    assert not bare["erasure"]["applied"] and "Rufo Brightmane" in detect(pictures(bare))[0]
    shown = detect(pictures(server.admin.post("/generate", json=body).json()))
    assert not any("Rufo Brightmane" in names for names in shown)
    assert options or all("zebra" in names for names in shown)


@pytest.mark.parametrize(
    ("fault", "expected"), [("unsafe", (403, "unsafe_output")), ("nan", (500, "broken_output"))]
)
def test_one_faulty_image_fails_its_whole_job(server, monkeypatch, fault, expected):
    faults, decode = [Picture(None, fault)], Decoder.__call__

    def faulty(*given):
        return [faults.pop() if faults else picture for picture in decode(*given)]

    monkeypatch.setattr(Decoder, "__call__", faulty)
    assert refusal(generate(server.admin, "a zebra", n=3)) == expected
    assert generate(server.admin, "a zebra", n=3).status_code == 200


def test_a_stored_image_that_no_longer_has_its_hash_is_not_served(server, caplog):
    job = generate(server.admin, "a zebra").json()
    (file,) = (server.settings.data / "images" / job["id"]).iterdir()
    pictures(job)[0].rotate(90).save(file)
    assert refusal(server.admin.get(f"/jobs/{job['id']}")) == (404, "not_found")
    assert "image_corrupt" in caplog.text
    file.unlink()  # As when a worker has another --images.
    assert refusal(server.admin.get(f"/jobs/{job['id']}")) == (404, "not_found")
    assert "image_missing" in caplog.text and "the same --images" in caplog.text
