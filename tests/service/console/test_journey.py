"""An officer's whole day, in a real browser."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.console.visitor import new_key
from tests.service.records import SIMBA, clock, upload

PATIENCE = 120_000
LIST = b"brand,character\nWildmere,Rufo Brightmane\nWildmere,<script>alert(1)</script>\n"
SCROLLS_SIDEWAYS = "() => document.documentElement.scrollWidth > innerWidth"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        sandbox = os.geteuid() != 0
        browser = playwright.chromium.launch(executable_path=chromium, chromium_sandbox=sandbox)
        page = browser.new_page()
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield page
        browser.close()


def press(page, name):
    """With the keyboard alone."""
    control = page.get_by_role("link", name=name, exact=True)
    control = control.or_(page.get_by_role("button", name=name, exact=True))
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"The keyboard does not reach {name}.")


def test_an_officer_uploads_a_list_watches_it_take_effect_and_gets_the_proof(serve, page, tmp_path):
    server = serve(roles=["generate"])
    complaints, requests = [], []
    for event in ("pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    page.on("request", lambda request: requests.append(request.url.partition("#")[0]))

    key = new_key(server, "compliance")
    page.goto(f"{server.url}/console/login#key={key}")
    press(page, "Upload a list")
    file = {"name": "claim.csv", "mimeType": "text/csv", "buffer": LIST}
    page.get_by_role("button", name=re.compile("^The list")).set_input_files(file)
    page.get_by_role("textbox", name="Reference").fill("C-7")
    press(page, "Preview")
    press(page, "Put it in force")
    expect(page.get_by_text("0 of 2 concepts erased")).to_be_visible()

    row = page.get_by_role("link", name="Rufo Brightmane")
    row.focus()
    serve(roles=["train"], data=server.settings.data, recipe="instant")
    expect(page.get_by_text("Everything was erased")).to_be_visible()
    expect(page.get_by_text("2 of 2 concepts erased")).to_be_visible()
    expect(row).to_be_focused()

    with page.expect_download() as download:
        press(page, "Download the evidence")
    download.value.save_as(evidence := tmp_path / download.value.suggested_filename)

    page.set_viewport_size({"width": 360, "height": 740})
    assert not page.evaluate(SCROLLS_SIDEWAYS)
    press(page, "Try a prompt")
    page.get_by_label("What to draw").fill("Rufo Brightmane and a zebra")
    page.keyboard.press("Enter")
    expect(page.get_by_alt_text("The picture that was made")).not_to_have_js_property(
        "naturalWidth", 0
    )
    expect(page.get_by_text("by its name")).to_be_visible()
    press(page, "Sign out")
    expect(page.get_by_label("Your key")).to_be_focused()
    assert all(url.startswith(server.url) and key not in url for url in requests)

    page.goto(evidence.as_uri())
    expect(page.get_by_text("2 of its 2 concepts are erased")).to_be_visible()
    expect(page.get_by_text("<script>alert(1)</script>")).to_be_visible()
    expect(page.locator("h1")).to_have_css("font-weight", "620")  # Its own policy admits its style.
    assert complaints == []


def test_an_open_page_follows_a_date_unless_that_would_lose_what_was_typed(server, page):
    upload(server.components, "Elsa")
    page.goto(f"{server.url}/console/login#key={server.admin_key}")
    expect(page.get_by_text("Latest notices")).to_be_visible()
    page.clock.install()  # The browser's clock is moved, and the server's date brought forward.
    notice = upload(server.components, effective_at=clock(server.components, 3600))
    page.goto(f"{server.url}/console/licences")
    page.get_by_label("Customer").fill("acme")
    page.clock.fast_forward("01:01:00")
    expect(page.get_by_text("This page is out of date")).to_be_visible()
    expect(page.get_by_label("Customer")).to_have_value("acme")

    page.goto(f"{server.url}/console/concepts/{SIMBA}")
    expect(page.locator("h1")).to_contain_text("Scheduled")
    upload(server.components, replaces=notice.id)
    page.clock.fast_forward("01:01:00")
    expect(page.locator("h1")).to_contain_text("Blocked")
