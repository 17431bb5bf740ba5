"""The hierarchy, reviews, licences and the audit log, and what holds on every page."""

import csv
import io
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from dyme_adapters.release import StandIn
from dyme_service.audit.export import read_export
from dyme_service.console.rendering import span
from dyme_service.db.tables import audit
from dyme_service.workers.training.lease import TrainingLease
from dyme_training.settings import fallback_warning
from tests.service.console.visitor import Visitor, catch, new_key
from tests.service.records import FAILED, MODEL, OFFICER, SIMBA, TIMON, entries, invoked, upload

PLACES = ["", "/upload", "/notices", "/concepts", "/reviews", "/licences", "/try", "/audit"]


def listed(visitor):
    links = visitor.page.all("a", "href")
    return [link.rpartition("/")[2] for link in links if link.startswith("/console/concepts/")]


def test_the_hierarchy_is_paged_and_a_search_lasts_from_page_to_page(officer, components):
    upload(components, "brand,name\n" + "".join(f"Brand{n % 2},Zork{n:03}\n" for n in range(120)))
    officer.open("/console/concepts?search=brand1")
    assert "1 to 50 of 61" in officer.text
    found = listed(officer) + listed(officer.press("Next"))
    assert found == ["brand1", *(f"zork{n:03}" for n in range(1, 120, 2))]
    assert "Next" not in officer.page.controls
    assert "101 to 122 of 122" in officer.open("/console/concepts?page=99").text
    assert "Nothing matches" in officer.press("Erased").text


def test_a_count_opens_a_list_of_as_many_in_which_brands_and_series_are_marked(officer, components):
    upload(components)
    components.releases.publish(MODEL, entries(components, SIMBA, TIMON))
    assert listed(officer.open("/console").press("2 Erased Left out of pictures")) == [
        "simba",
        "timon",
    ]
    officer.open("/console").press("2 brand or series names")
    assert "Disney Brand Blocked" in officer.text and "The Lion King Series Blocked" in officer.text
    for words in ("disney SIMBA", "Simba, Disney", "Disney › The Lion King › Simba", SIMBA):
        assert listed(officer.open(f"/console/concepts?search={words}")) == ["simba"]


def test_a_stand_in_that_has_since_been_listed_is_not_shown_as_drawn(officer, components):
    upload(components)
    entry = replace(entries(components, SIMBA)[SIMBA], stand_in=StandIn("an anchor"))
    components.releases.publish(MODEL, {SIMBA: entry})
    assert "Drawn in its place" in officer.open(f"/console/concepts/{SIMBA}").text
    upload(components, "name\nAnchor\n")
    text = officer.open(f"/console/concepts/{SIMBA}").text
    assert "A notice now lists" in text and "Drawn in its place" not in text


def test_the_overview_says_when_training_has_settled_on_instant(officer, components):
    lease = TrainingLease(components.database, components.releases.served().fingerprint)
    lease.renew()
    assert "not being improved" not in officer.open("/console").text
    lease.warning = fallback_warning("composed")
    lease.renew()
    assert lease.warning in officer.open("/console").text


def test_a_lifted_concept_is_found_and_has_a_page(officer, components):
    components.notices.withdraw(upload(components, reference="C-7").id, OFFICER)
    officer.open("/console/concepts?search=simba").press("what was lifted").press("Simba")
    assert "Simba Lifted No notice covers it any more" in officer.text
    assert "C-7 withdrawn on" in officer.text and "Grant a licence" not in officer.text
    assert "Timon Lifted" in officer.press("The Lion King").text
    assert officer.open("/console/concepts/nala").page.status == 404


def test_every_column_of_the_example_list_is_understood(server, officer):
    example = server.client().get("/console/static/example.csv").content
    assert "2 concepts on the list" in officer.preview(example).text
    assert "ignored" not in officer.text


def test_a_review_becomes_an_alias_after_its_preview(officer, components):
    upload(components)
    catch(components, SIMBA, "a picture of Zimbolino at dawn", words="Zimbolino")
    officer.open("/console").press("Review 1")
    picture = officer.client.get(officer.page.all("img", "src")[-1])
    assert picture.headers["content-type"] == "image/jpeg"
    assert "No other listed concept" in officer.press("Preview as an alias").text
    assert invoked(components, "Zimbolino") == []
    assert "Nothing to review" in officer.press("Add as an alias").text
    assert invoked(components, "Zimbolino") == ["Simba"]

    officer.press("Alias added").press("its notice").press("Withdraw").press("Withdraw the notice")
    assert invoked(components, "Zimbolino") == []
    assert "has since been withdrawn" in officer.open("/console/reviews?status=aliased").text


def test_a_review_says_only_what_happened_to_its_picture_and_its_request(officer, components):
    upload(components)
    catch(components, SIMBA, "a cub", outcome="refused")
    catch(components, TIMON, "a meerkat")
    text = officer.open("/console/reviews").text
    assert "the request was refused" in text and "No picture has been delivered" in text
    assert "twice" not in text and "drawn again" not in text


def test_a_harmful_alias_is_refused_and_a_risky_one_shows_its_risks_first(officer, components):
    upload(components)
    catch(components, SIMBA, "a cub at dawn")
    officer.open("/console/reviews").press("Preview as an alias", alias="Timon")
    assert (officer.page.status, 'already names "Timon"' in officer.text) == (400, True)
    assert "everyday language" in officer.press("Preview again", alias="cub").text
    officer.press("Accept the risks and add it")
    assert invoked(components, "a cub") == ["Simba"]


def test_exceptions_and_context_aliases_show_beside_the_other_names(officer):
    officer.preview("name,context aliases,except\nDwayne Johnson,The Rock,on the rock")
    summary = "The Rock (in context). Except in: on the rock"
    assert summary in officer.text
    assert summary in officer.press("Put it in force").open("/console/concepts").text
    assert "Only in context The Rock Except in on the rock" in officer.press("Dwayne Johnson").text


def test_dismissing_a_review_adds_nothing(officer, components):
    upload(components)
    catch(components, SIMBA, "Zimbolino")
    assert "Zimbolino" in officer.open("/console/reviews").press("Dismiss").press("Dismissed").text
    assert invoked(components, "Zimbolino") == []


def test_a_licence_is_granted_and_revoked(officer, components):
    upload(components)
    officer.open(f"/console/concepts/{SIMBA}").press("Grant a licence")
    officer.press("Grant the licence", tenant="acme", day="2001-01-01")
    assert "The end date has passed" in officer.text
    officer.press("Grant the licence", day="2999-01-01")
    assert components.licences.all()[0].ends_at == datetime(2999, 1, 1, 23, 59, tzinfo=UTC)
    assert invoked(components, "Simba and Timon", "acme") == ["Timon"]
    officer.press("Revoke it")
    assert invoked(components, "Simba", "acme") == ["Simba"]


def test_the_log_is_exported_and_verified_and_an_edit_is_shown(officer, components):
    upload(components)
    export = officer.open("/console/audit").press("Export to verify").page.reply.content
    head = read_export(export, "export").head
    assert (
        "still holds the head" in officer.open(f"/console/audit/verify?head= {head.upper()}").text
    )
    assert "tail was cut" in officer.open(f"/console/audit/verify?head={'a' * 64}").text
    assert officer.open("/console/audit/verify?head=abc").page.status == 400

    with components.database.write() as tx:
        tx.execute(update(audit).filter_by(number=2).values(at="never", details="["))
    assert "Entry 2 was edited" in officer.open("/console/audit/verify").text
    assert "never" in officer.open("/console/audit").text


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"judge": "none"}, "Pictures are not being checked. The service runs with no judge"),
        ({"guard": "off"}, "Pictures are not being checked. The output guard is off"),
        ({"guard": "observe"}, "The output guard only observes"),
        ({}, None),
    ],
)
def test_every_page_and_the_report_say_when_the_guard_does_not_enforce(serve, settings, warning):
    server = serve(roles=(), **settings)
    visitor, report = Visitor(server, server.admin_key), upload(server.components).id
    for place in [*PLACES, "/receipts", "/audit/verify", "/nowhere", f"/notices/{report}/report"]:
        text = visitor.open(f"/console{place}").text
        assert warning in text if warning else "output guard" not in text, place


@pytest.mark.parametrize("name", ['"><script>alert(1)</script>', "=SUM(A1)", "'; --x", "{{7*7}}"])
def test_what_people_type_stays_text_on_every_page(server, components, name):
    visitor = Visitor(server, new_key(server, "compliance", name=name, tenant=name))
    file = io.StringIO()
    csv.writer(file).writerows([["brand", "name", "description", "substitute"], [name] * 4])
    pages = [visitor.preview(file.getvalue(), reference=name, claimant=name).page]
    notice = visitor.press("Put it in force").page.url.path
    concept = components.policies.current().hierarchy.leaves[0].id
    components.releases.publish(
        MODEL, entries(components, concept, verification=replace(FAILED, reason=name))
    )
    components.licences.grant(name, concept, OFFICER, reference=name)
    catch(components, concept, name, tenant=name)

    paths = [notice, f"{notice}/withdraw", f"{notice}/report", f"/console/concepts/{concept}"]
    pages += [visitor.open(path).page for path in paths + [f"/console{p}" for p in PLACES]]
    for page in pages:
        assert page.status == 200 and name in page.text, page.url
        assert all(found.get("src") for tag, found in page.elements if tag == "script"), page.url
    for place, field in [("concepts", "search"), ("receipts", "reference"), ("try", "prompt")]:
        visitor.open(page.url.copy_with(path=f"/console/{place}", params={field: name}))
        assert name in visitor.page.all("input", "value")
    sheet = visitor.open("/console/audit").press("Export for Excel").page.reply.text
    assert not [cell for row in csv.reader(io.StringIO(sheet)) for cell in row if cell[:1] == "="]


@pytest.mark.parametrize("query", ["page=0", "page=x", f"page={10**30}", "state=x"])
def test_a_mistyped_address_gets_a_page_that_explains(officer, query):
    assert officer.open(f"/console/concepts?{query}").page.status == 400
    assert "Back to the console" in officer.page.controls


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0.2, "1 second"),
        (61, "1 minute 1 second"),
        (2.4, "3 seconds"),
        (3599.5, "1 hour"),
        (3605, "1 hour 1 minute"),
        (180_000, "2 days 2 hours"),
    ],
)
def test_a_wait_is_given_in_its_largest_units_and_never_as_less(seconds, words):
    assert span(timedelta(seconds=seconds)) == words


@pytest.mark.parametrize("typed", [{"alias": "Kopazu"}, {"in_context": "true"}])
def test_an_alias_that_was_changed_after_its_preview_is_previewed_again(officer, components, typed):
    upload(components)
    catch(components, SIMBA, "Zimbolino at dawn", words="Zimbolino")
    officer.open("/console/reviews").press("Preview as an alias")
    assert "Nothing was added" in officer.press("Add as an alias", **typed).text
    officer.press("Add as an alias")
    assert invoked(components, "Zimbolino") == []
    assert invoked(components, typed.get("alias", "Zimbolino") + ", Timon") == ["Simba", "Timon"]


def test_risks_that_arose_after_an_aliass_preview_are_not_taken_as_accepted(officer, components):
    upload(components)
    catch(components, SIMBA, "a prince")
    officer.open("/console/reviews").press("Preview as an alias", alias="prince")
    upload(components, "Prince Eric")
    assert 'overlaps with "Prince Eric"' in officer.press("Accept the risks and add it").text
    assert invoked(components, "a prince") == []


def test_an_alias_that_counts_only_in_context_is_confirmed_and_logged_so(officer, components):
    upload(components)
    catch(components, SIMBA, "Zimbolino at dawn", words="Zimbolino")
    officer.open("/console/reviews").press("Preview as an alias")
    officer.press("Preview again", in_context="true")
    assert "as Simba only beside another name from its brand" in officer.text
    assert "counts only beside" in officer.press("Add as an alias").text
    assert components.audit.newest()[0].details["context"] is True
    assert "to count only beside" in officer.press("Alias added").text
    assert "for Simba, in context only" in officer.press("its notice").text
    assert "Alias added “Zimbolino” for Simba, in context only" in officer.press("Audit log").text
    assert "Character Only in context Zimbolino" in officer.open(f"/console/concepts/{SIMBA}").text


def test_licences_are_searched_and_show_where_their_concepts_are_now(officer, components):
    old = upload(components, "brand,name\nDisney,Simba\nMarvel,Thor\nAsgard,Thor")
    for tenant, concept in [("acme", "Simba"), ("zenith", "marvel/thor")]:
        components.licences.grant(tenant, concept, OFFICER)
    upload(components, "brand,name\nPixar,Simba\nMarvel,Thor\nAsgard,Thor", replaces=old.id)
    assert "Thor Marvel" in officer.open("/console/licences").text
    assert "asgard/thor" in officer.page.all("option", "value")
    officer.open("/console/licences?search=pixar ACME")
    assert "Simba Pixar" in officer.text and "zenith" not in officer.text
    assert "No licence matches" in officer.open("/console/licences?search=disney").text
