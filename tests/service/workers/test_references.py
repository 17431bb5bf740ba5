"""Reference pictures in the guard. The judge knows none of these names."""

import pytest

from dyme.demo.detector import detect
from tests.references import ZEBRA, saved
from tests.service.calls import generate, key_for, pictures, refusal
from tests.service.console.visitor import Visitor, new_key

DRAWN = {"steps": None, "width": 96, "height": 96, "seed": 9}


def send_zebra(server):
    files = {"file": ("list.csv", "name,pictures\nQuillon,q.png"), "pictures": ("q.png", ZEBRA)}
    return server.admin.post("/takedowns", files=files).json()


def test_a_concept_known_only_by_its_picture_is_guarded_from_the_upload_on(serve, judge):
    server = serve(roles=["generate"], judge=judge)
    stored = generate(server.admin, "a zebra and a cactus", **DRAWN).json()
    assert detect(pictures(stored)) == [{"zebra", "cactus"}]
    assert send_zebra(server)["warnings"] == []

    assert refusal(generate(server.admin, "a zebra", **DRAWN)) == (403, "output_blocked")
    assert server.admin.get(f"/jobs/{stored['id']}").json()["status"] == "withheld"
    other = generate(server.admin, "a cactus", **DRAWN).json()
    assert server.components.receipts.find(other["id"])[0].matcher == "demo"

    (picture,) = pictures(stored)
    (seen,) = server.admin.post("/check", files={"image": saved(picture)}).json()["concepts"]
    picture.paste(picture.getpixel((0, 0)), seen["box"])
    assert (seen["id"], detect([picture])) == ("quillon", [{"cactus"}])

    licence = server.admin.post("/licences", json={"tenant": "studio", "concept": "Quillon"}).json()
    licensed = generate(studio := key_for(server, tenant="studio"), "a zebra", **DRAWN).json()
    assert studio.get(f"/jobs/{licensed['id']}").json()["status"] == "succeeded"
    server.admin.delete(f"/licences/{licence['id']}").raise_for_status()
    assert studio.get(f"/jobs/{licensed['id']}").json()["status"] == "withheld"


@pytest.mark.parametrize("settings", [{"guard": "off"}, {"judge": "none"}])
def test_pictures_that_nothing_looks_for_are_a_warning_everywhere(serve, judge, settings):
    server = serve(roles=["generate"], **{"judge": judge} | settings)
    words = "no picture is compared with them"
    assert words not in server.admin.get("/readyz").text
    assert words in send_zebra(server)["warnings"][0]
    assert words in server.admin.get("/readyz").text
    auditor = Visitor(server, new_key(server, "auditor"))
    assert words in auditor.open("/console/concepts").text
    assert "held by its words alone" in auditor.open("/console/concepts/quillon").text
