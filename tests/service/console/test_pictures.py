"""Trying a prompt, and finding the receipt of what came out."""

import base64

import pytest

from tests.judges import FakeJudge
from tests.service.calls import generate, key_for, publish, upload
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
    trial = visitor.page.url
    assert "Quillon by its name" in visitor.press("This picture’s receipt").text
    assert "as a trial in the console" in visitor.text and "studio" not in visitor.text
    assert shown(visitor.open(trial)) == [picture]

    visitor.open("/console/receipts").press("Find its receipt", {"picture": ("a.png", picture)})
    (receipt,) = server.components.receipts.find(visitor.page.url.params["reference"])
    assert receipt.applied == ("quillon",) and receipt.id in visitor.text


def test_a_trial_is_no_customers_picture_and_is_drawn_once_however_often_it_is_sent(server):
    visitor, colleague = (Visitor(server, new_key(server, "generator")) for _ in range(2))
    form = visitor.open("/console/try").page
    trial = visitor.press("Make the picture", prompt="a zebra").page.url
    visitor.page = form
    assert visitor.press("Make the picture", prompt="a zebra").page.url == trial
    (receipt,) = server.components.receipts.find(trial.path.rpartition("/")[2])
    assert receipt.tenant == ""
    assert "None: a trial in the console" in visitor.press("This picture’s receipt").text
    assert "No receipt matches" in colleague.open(visitor.page.url).text
    assert colleague.open(trial).page.status == 404


def test_a_licensed_pictures_receipt_names_the_concept_and_the_licence(server, officer):
    licence = server.components.licences.grant("acme", "Zorblat", OFFICER, reference="L-7")
    acme = key_for(server, tenant="acme")
    job = generate(acme, "zorblat and Quillon").json()["id"]
    server.components.licences.revoke(licence.id, OFFICER)
    (allowed,) = acme.get(f"/receipts/{job}").json()["licensed"]
    assert (allowed["id"], allowed["licence"]) == ("zorblat", licence.id)
    officer.open("/console/concepts/zorblat").press("Its receipts")
    assert "Erased Quillon by its name Allowed by licence Zorblat by its name" in officer.text
    assert f"Licence L-7 {licence.id}" in officer.text

    officer.open(f"/console/receipts?reference={generate(acme, 'a zebra').json()['id']}")
    assert "No listed concept was recognised" in officer.text and "L-7" not in officer.text


def test_a_blocked_concept_gives_a_reason_and_no_picture(officer):
    assert shown(attempt(officer, "Zorblat and a zebra")) == []
    assert "Refused" in officer.text and '"Zorblat"' in officer.text


def test_a_picture_that_the_guard_only_reported_is_not_shown(serve, model):
    class SeesEverything(FakeJudge):
        name = "sees everything"

        def sees(self, image, ids):
            return ids

    server = serve(roles=["generate"], judge=SeesEverything(), guard="observe")
    notice = upload(server.admin, "Quillon")["id"]
    visitor = attempt(Visitor(server, server.admin_key), "a zebra")
    assert shown(visitor) == []
    assert "The picture is not shown" in visitor.text
    assert "not being checked" not in visitor.text and "only observes" in visitor.text
    assert "a customer would have received it" in visitor.open("/console/reviews").text

    generate(server.admin, "a cactus")
    assert "That picture was delivered" in visitor.open("/console/reviews").text
    assert "No receipt names" not in visitor.open("/console/receipts?concept=quill").text
    visitor.press("Quillon")
    assert "a cactus Erased Nothing." in visitor.text and "It saw Quillon." in visitor.text
    report = visitor.open(f"/console/notices/{notice}/report").text
    assert "only observes" in report and "1 picture left in which the guard had seen" in report

    server.components.licences.grant("acme", "Quillon", OFFICER)
    job = generate(key_for(server, tenant="acme"), "a cactus").json()["id"]
    assert (
        "did not look for what they cover"
        in visitor.open(f"/console/receipts?reference={job}").text
    )


def test_a_report_counts_the_pictures_that_left_with_the_guard_off(server, officer):
    generate(server.admin, "a zebra")
    notice = upload(server.admin, "Vexmoor")["id"]
    generate(server.admin, "a zebra", n=2)
    server.components.notices.withdraw(notice, OFFICER)
    generate(server.admin, "a zebra")
    assert (
        "2 pictures left that the guard did not"
        in officer.open(f"/console/notices/{notice}/report").text
    )


def test_a_generator_finds_only_its_own_tenants_receipts(server, officer):
    url = f"/console/receipts?reference={generate(server.admin, 'a zebra').json()['id']}"
    assert "Made here" in officer.open(url).text
    stranger = Visitor(server, new_key(server, "generator", tenant="other"))
    assert "No receipt matches" in stranger.open(url).text


def test_a_picture_from_elsewhere_has_no_receipt(officer):
    officer.open("/console/receipts").press("Find its receipt", {"picture": ("a.png", png("red"))})
    assert "No receipt matches" in officer.text


def test_a_trial_that_is_reopened_after_the_lists_changed_says_so(server, officer):
    other = attempt(officer, "a zebra").page.url
    trial = attempt(officer, "Varnak and a zebra").page.url
    assert "have changed" not in officer.text
    upload(server.admin, "Varnak")
    assert "its picture is no longer shown" in officer.open(trial).text
    assert "Refused" not in officer.text
    assert shown(officer.open(other)) and "have changed since this trial." in officer.text


def test_a_trials_form_that_is_sent_again_is_answered_under_todays_lists(server, officer):
    form = officer.open("/console/try").page
    assert shown(officer.press("Make the picture", prompt="Ulvex and a zebra"))
    upload(server.admin, "Ulvex", action="refuse")
    officer.page = form
    assert "Refused" in officer.press("Make the picture", prompt="Ulvex and a zebra").text


def test_a_receipt_names_a_licence_that_followed_its_concept(server, components):
    old = upload(server.admin, "Ombrix")
    licence = components.licences.grant("mover", "Ombrix", OFFICER)
    file = {"file": ("a.csv", "brand,name\nMoved,Ombrix")}
    server.admin.post("/takedowns", files=file, data={"replaces": old["id"]})
    client = server.client(new_key(server, "generator", tenant="mover"))
    checked = client.post("/check", data={"prompt": "Ombrix"}).json()
    assert [(c["id"], c["licence"]) for c in checked["licensed"]] == [("moved/ombrix", licence.id)]
    (listed,) = server.admin.get("/licences?tenant=mover").json()
    assert (listed["concept"], listed["covers"]) == ("ombrix", ["moved/ombrix"])
