"""Trying a prompt, and finding the receipt of what came out."""

import base64

import pytest

from dyme.judge.hit import Box, Hit
from tests.service.calls import generate, publish, upload
from tests.service.console.visitor import Visitor, new_key, png
from tests.service.records import OFFICER


@pytest.fixture(scope="module")
def server(serve_for_module, model):
    server = serve_for_module(roles=["generate"])
    upload(server.admin, "Quillon", "Zorblat")
    publish(server, model, "Quillon")
    return server


def shown(visitor):
    parts = [source.partition("base64,") for source in visitor.page.all("img", "src")]
    return [base64.b64decode(data) for _, found, data in parts if found]


def attempt(visitor, prompt):
    return visitor.open("/console/try").press("Make the picture", prompt=prompt)


def test_a_trial_is_erased_even_for_a_licence_holder_and_has_a_receipt(server, components):
    components.licences.grant("studio", "Quillon", OFFICER)
    visitor = Visitor(server, new_key(server, "compliance", tenant="studio"))
    (picture,) = shown(attempt(visitor, "Quillon and a zebra"))
    assert "Quillon by its name" in visitor.text
    assert "Pictures are not being checked" in visitor.text
    assert "Quillon by its name" in visitor.press("This picture’s receipt").text

    visitor.open("/console/receipts").press("Find its receipt", {"picture": ("a.png", picture)})
    (receipt,) = server.components.receipts.find(visitor.page.url.params["reference"])
    assert receipt.applied == ("quillon",) and receipt.id in visitor.text


def test_a_blocked_concept_gives_a_reason_and_no_picture(officer):
    assert shown(attempt(officer, "Zorblat and a zebra")) == []
    assert "Refused" in officer.text and '"Zorblat"' in officer.text


def test_a_picture_that_the_guard_only_reported_is_not_shown(serve, model):
    class SeesEverything:
        name = "sees everything"

        def hits(self, images, concepts, release=None):
            return [{c.id: Hit(9.0, Box(0, 0, 32, 32)) for c in concepts} for _ in images]

    server = serve(roles=["generate"], judge=SeesEverything(), guard="observe")
    upload(server.admin, "Quillon")
    visitor = attempt(Visitor(server, server.admin_key), "a zebra")
    assert shown(visitor) == []
    assert "The picture is not shown" in visitor.text
    assert "not being checked" not in visitor.text


def test_a_generator_finds_only_its_own_tenants_receipts(server, officer):
    url = f"/console/receipts?reference={generate(server.admin, 'a zebra').json()['id']}"
    assert "Made here" in officer.open(url).text
    stranger = Visitor(server, new_key(server, "generator", tenant="other"))
    assert "No receipt matches" in stranger.open(url).text


def test_a_picture_from_elsewhere_has_no_receipt(officer):
    officer.open("/console/receipts").press("Find its receipt", {"picture": ("a.png", png("red"))})
    assert "No receipt matches" in officer.text
