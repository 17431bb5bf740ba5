"""A form can be sent twice, and one that is not accepted loses nothing."""

import pytest

from tests.service.console.visitor import Visitor, catch, new_key
from tests.service.records import OFFICER, SIMBA, TIMON, invoked, upload


@pytest.fixture(scope="module")
def server(serve_for_module):
    server = serve_for_module(roles=())
    upload(server.components)
    new_key(server, "generator", tenant="acme")
    return server


def press_twice(visitor, components, label, **typed):
    """Sends a form twice. The second time must change nothing, and be answered like the first."""
    form = visitor.page
    first, head = visitor.press(label, **typed).page, components.audit.head()
    visitor.page = form
    second = visitor.press(label, **typed).page
    assert (second.status, second.url, components.audit.head()) == (200, first.url, head), label
    return visitor


def test_sending_a_form_twice_does_what_sending_it_once_does(officer, components):
    officer.open("/console/licences")
    press_twice(officer, components, "Grant the licence", tenant="acme", concept="Simba")
    press_twice(officer, components, "Revoke it")
    assert not components.policies.current().licensed("acme")

    catch(components, SIMBA, "a picture of Zimbolino", words="Zimbolino")
    preview = officer.open("/console/reviews").press("Preview as an alias").page.url
    assert "The alias is in force" in press_twice(officer, components, "Add as an alias").text
    assert "Zimbolino was added" in officer.open(preview).text
    press_twice(officer.press("its notice").press("Withdraw"), components, "Withdraw the notice")

    catch(components, TIMON, "a meerkat")
    press_twice(officer.open("/console/reviews"), components, "Dismiss")


def test_a_licence_that_has_no_effect_or_outlives_a_revocation_is_pointed_out(server, officer):
    officer.open("/console/licences").press("Grant the licence", tenant="Acme", concept="Timon")
    assert "will not do all" in officer.text and 'Did you mean "acme"?' in officer.text
    grant = {"tenant": "ACME ltd", "concept": "Disney"}
    assert "No key belongs" in server.admin.post("/licences", json=grant).json()["warnings"][0]
    assert server.admin.post("/licences", json=grant | {"tenant": "acme"}).json()["warnings"] == []

    server.components.licences.grant("acme", "Timon", OFFICER)
    assert "another still lets" in officer.open("/console/licences").press("Revoke it").text


def test_a_licence_suggests_the_whole_name_and_includes_its_last_day(officer):
    officer.open("/console/licences").press("Grant the licence", tenant="acme", concept="lion")
    assert 'Did you mean "The Lion King"?' in officer.text
    officer.press("Grant the licence", concept="The Lion King", day="2998-12-31")
    assert "31 Dec 2998, 23:59 UTC" in officer.text
    officer.press("Revoke it")


def test_a_preview_shows_every_remark_and_the_names_before_the_rest(officer):
    page = officer.preview("Name,A,B,C,D,E,F\nZorbix,,,,,,\n").page
    assert page.all("details", "open") and 'row 1: the column "F" is ignored' in page.text
    assert page.text.index("Zorbix") < page.text.index("Takes effect")


def test_a_licence_for_one_of_two_listings_of_a_name_is_pointed_out(server, officer, components):
    upload(components, "brand,character\nPixar,Zorblat\n")
    first = components.licences.grant("acme", "Pixar", OFFICER)
    assert "Zorblat (for acme)" in officer.preview("Zorblat").text
    officer.press("Put it in force")
    assert invoked(components, "Zorblat", "acme") == ["Zorblat"]
    assert 'also listed as "zorblat"' in officer.open("/console/licences").text

    second = components.licences.grant("acme", "zorblat", OFFICER)
    assert not invoked(components, "Zorblat", "acme")
    assert not components.licences.warnings([first, second])


def test_an_error_returns_to_its_form_with_what_was_typed(officer, components):
    catch(components, SIMBA, "a cub", words="Kimbazu")
    officer.open("/console/reviews").press("Preview as an alias", alias="Kimbazu")
    upload(components, "Kimbazu")
    assert 'already names "Kimbazu"' in officer.press("Add as an alias").text
    assert "Preview again" in officer.page.controls
    assert "Kimbazu" in officer.page.all("input", "value")

    notice = upload(components, "Nala")
    officer.preview("Kiara", replaces=notice.id, claimant="The Mouse")
    components.notices.withdraw(notice.id, OFFICER)
    assert "has not ended" in officer.press("Put it in force").text
    assert "The Mouse" in officer.page.all("input", "value")

    officer.open("/console/audit/verify?head=abc")
    assert "Verify the log" in officer.page.controls and "abc" in officer.page.all("input", "value")

    officer.open("/console/licences").press("Grant the licence", csrf="stale", tenant="A&B <c>")
    assert "A&B <c>" in officer.press("Back to the form").page.all("input", "value")


@pytest.mark.parametrize(
    ("place", "button", "typed"),
    [
        ("/console/licences", "Grant the licence", {"tenant": "acme", "day": "2999-01-01"}),
        ("/console/try", "Make the picture", {"prompt": "a zebra? 100% & more"}),
        ("/console/upload", "Preview", {"claimant": "The Mouse"}),
        ("/console/concepts", "Sign out", {}),
    ],
)
def test_signing_in_returns_to_the_form_at_which_the_session_ended(server, place, button, typed):
    visitor = Visitor(server, key := new_key(server, "compliance")).open(place)
    server.components.sessions.end(visitor.client.cookies["dyme_session"])
    assert "Your session has ended" in visitor.press(button, **typed).text
    assert visitor.press("Sign in", key=key).page.url.path == place
    assert set(typed.values()) <= set(visitor.page.all("input", "value"))
