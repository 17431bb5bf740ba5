"""From a letter that names only franchises to a list in force, with no name typed."""

import json

import pytest
from playwright.sync_api import expect

from dyme_service.evidence.log_check import check_log
from dyme_service.settings import Settings
from tests.service.console.test_journey import SCROLLS_SIDEWAYS, page  # noqa: F401
from tests.service.console.visitor import Visitor, new_key
from tests.service.records import OFFICER
from tests.wikidata import LETTER, sparql_server

ASK = "Suggest members and names"


@pytest.fixture(scope="module")
def wikidata():
    with sparql_server() as server:
        yield server


@pytest.fixture(scope="module")
def shared_server(serve_for_module, wikidata):
    return serve_for_module(roles=(), wikidata=wikidata.url, wikidata_contact="legal@example.org")


@pytest.fixture
def server(shared_server, wikidata):
    wikidata.requests.clear()
    yield shared_server
    for notice in (notices := shared_server.components.notices).amendable():
        notices.withdraw(notice.id, OFFICER)


def test_a_letter_with_no_characters_becomes_a_list_in_force(server, officer, wikidata, page):  # noqa: F811
    def press(name):
        page.locator("button", has_text=name).click()

    complaints = []
    for event in ("pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    assert "A prompt that names only a character is not." in officer.preview(LETTER).text
    assert not wikidata.requests

    cookies = [
        {"name": n, "value": v, "url": server.url} for n, v in officer.client.cookies.items()
    ]
    page.context.add_cookies(cookies)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(str(officer.page.url))
    press(ASK)
    page.get_by_label("2013 animated film").check()
    press("Show the suggestions")
    expect(
        page.locator("label", has_text="belongs to Metroid").locator("input")
    ).not_to_be_checked()
    page.locator("[data-ticks]", has_text="Kristoff").locator("[data-tick=none]").click()
    page.locator("label", has_text="Пикачу").click()
    assert not page.evaluate(SCROLLS_SIDEWAYS)
    press("Add what is ticked")
    press("Put it in force")
    expect(page.get_by_text("The notice is recorded")).to_be_visible()

    def matches(prompt):
        return server.admin.post("/resolve", json={"prompt": prompt}).json()["concepts"]

    assert all(map(matches, ("Pikachu", "ピカチュウ", "Tony Stark", "Elsa of Arendelle")))
    assert not any(map(matches, ("Samus Aran", "Kristoff", "Пикачу", "an electric mouse")))
    assert complaints == []


def test_nothing_is_sent_by_a_link_or_with_the_lookup_off(serve, officer, wikidata):
    assert Settings().wikidata == "https://query.wikidata.org/sparql"
    officer.preview(LETTER)
    assert "What this list would do" in officer.open(f"{officer.page.url}/members").text
    closed = serve(roles=())
    other = Visitor(closed, new_key(closed, "compliance")).preview(LETTER)
    assert ASK not in other.page.controls and "--wikidata none" in other.text
    assert closed.admin.post(f"{other.page.url}/members").status_code == 404
    assert "A prompt that names only a character is not." in other.press("Put it in force").text
    assert not wikidata.requests


def test_a_failure_can_be_tried_again_and_wikidata_stays_text(officer, wikidata):
    wikidata.faults.append((500, {}, b""))
    officer.preview('series\nSay "Hi" } #\n').press(ASK)
    assert "the list is as it was" in officer.text and officer.page.status == 502
    shown = officer.press("Try again").page
    assert "<script>alert(1)</script>" in shown.text and shown.all("input", "x") == []
    boxes = [found["value"] for _, found in shown.elements if found.get("name") == "alias"]
    assert [json.loads(box)[2] for box in boxes] == ['@Zed\'" x="1']
    assert "legal@example.org" in wikidata.requests[0][0]["User-Agent"]


def test_a_form_may_have_more_boxes_than_starlette_allows(officer):
    address = f"{officer.preview(LETTER).page.url}/members/chosen"
    rows = [json.dumps(["nintendo/pokemon", f"Zubmon {n}", "Q1"]) for n in range(1100)]
    form = officer.page.controls[ASK][1]
    assert "1,102 concepts" in officer.client.post(address, data=form | {"row": rows}).text
    stray = {"row": json.dumps(["another/list", "Zubmon", "Q1"])}
    assert "for another list" in officer.client.post(address, data=form | stray).text


def test_an_answer_that_raises_another_question_is_not_asked_for_again(officer):
    officer.preview("series,character\nFrozen,Parker O'Neil\nFrozen,Elsa\n").press(ASK)
    officer.press("Show the suggestions", **{"pick:frozen": "Q921"})
    assert "Frozen › Elsa" in officer.text and "2013 animated" not in officer.text
    assert "Suggested members" in officer.press("Show the suggestions").text


@pytest.mark.parametrize("day", ["", "2999-01-01"])
def test_the_claimants_file_is_recorded_once_and_amended_by_the_expanded_one(server, officer, day):
    def add(member):
        row = json.dumps(["nintendo/pokemon", member, "Q1"])
        form = officer.page.controls[ASK][1] | {"row": row}
        officer.open(officer.client.post(f"{officer.page.url}/members/chosen", data=form).url)

    confirm = "Schedule it" if day else "Put it in force"
    officer.preview(LETTER, "letter.csv", day=day)
    add("Pikachu")
    add("Eevee")
    assert "Made from letter.csv" in officer.text
    officer.press(confirm)
    notices = server.components.notices
    added, own = notices.newest(2)
    assert (own.filename, notices.original(own)) == ("letter.csv", LETTER.encode())
    assert (added.replaces, added.filename) == (own.id, "letter-expanded.csv")
    assert added.effective_at == own.effective_at and added.hierarchy.find("Pikachu")
    report = officer.open(f"/console/notices/{own.id}/report").text
    assert own.digest in report and f"Ask for the report on {added.id}" in report
    assert "took effect" not in report and "ended before the search" not in report
    assert own.digest in officer.open(f"/console/notices/{added.id}/report").text

    officer.open(f"/console/upload?amend={added.id}").press("Preview")
    add("Ditto")
    officer.press(confirm)
    assert [notice.replaces for notice in notices.newest(3)] == [added.id, own.id, None]
    assert check_log(server.components.database).problem is None
