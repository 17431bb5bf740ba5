"""A server opens the data folder that release 0.1.0 wrote, and serves from it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.released.comparing import as_released, distance
from tests.service.programs import wait_for
from tests.service.server import Server

FOLDER = Path(__file__).parent / "0.1.0"
RECORDED = json.loads((FOLDER / "recorded.json").read_text())
FOR_EVER = 500 * 365 * 86400


@pytest.fixture(scope="module")
def api(model, judge, tmp_path_factory):
    """Calls the server with the key of one of the release's holders."""
    data = shutil.copytree(FOLDER / "data", tmp_path_factory.mktemp("released") / "data")
    settings = {"data": data, "recipe": "instant", "keep_seconds": FOR_EVER}
    with Server(("generate", "train"), model, judge, **settings) as server:
        client = server.client()

        def call(holder, path, body=None):
            key = {"authorization": f"Bearer {RECORDED['keys'][holder]}"}
            method = "POST" if body else "GET"
            return client.request(method, path, json=body, headers=key)

        yield call


def assert_erased_as_it_was(job):
    erased, bare = RECORDED["jobs"]["public"], RECORDED["jobs"]["licensee"]
    assert as_released(job["erasure"], erased["erasure"]) == erased["erasure"] | {
        "policy_version": job["erasure"]["policy_version"]
    }
    assert distance(job, erased) < 0.1 * distance(bare, erased)


@pytest.mark.parametrize("path", RECORDED["replies"])
def test_keys_licences_notices_releases_receipts_and_the_audit_log_read_whole(api, path):
    today, released = api("admin", path).json(), RECORDED["replies"][path]
    if path in ("/audit", "/releases"):  # Histories, newest first, which a server may add to.
        today = today[-len(released) :]
    assert as_released(today, released) == released


def test_the_audit_log_chain_verifies(api):
    released = RECORDED["replies"]["/audit"]
    verdict = api("admin", f"/audit/verify?head={released[0]['hash']}").json()
    assert verdict["problem"] is None and verdict["entries"] >= len(released)


def test_a_revoked_key_stays_revoked_and_a_role_stays_a_role(api):
    assert api("revoked", "/generate", RECORDED["request"]).status_code == 401
    assert api("public", "/keys").status_code == 403


@pytest.mark.parametrize("holder", RECORDED["jobs"])
def test_a_finished_job_still_gives_its_image(api, holder):
    released = RECORDED["jobs"][holder]
    assert as_released(api(holder, f"/jobs/{released['id']}").json(), released) == released


def test_the_concept_is_erased_by_the_adapter_that_the_release_made(api):
    assert_erased_as_it_was(api("public", "/generate", RECORDED["request"]).json())


def test_a_job_that_was_left_in_the_queue_is_drawn(api):
    def ended():
        job = api("public", f"/jobs/{RECORDED['queued']}").json()
        return job["status"] not in ("queued", "running") and job

    assert_erased_as_it_was(wait_for(ended, "the job"))


def test_the_licence_holds(api):
    job = api("licensee", "/generate", RECORDED["request"]).json()
    assert job["erasure"]["concepts"] == []
    assert distance(job, RECORDED["jobs"]["licensee"]) < 0.1


def test_its_records_agree_with_its_log_and_its_receipts_say_no_more_than_they_know(api):
    for notice in RECORDED["replies"]["/takedowns"]:
        assert "The whole log verified" in api("admin", f"/takedowns/{notice['id']}/report").text
    public, licensee = (RECORDED["jobs"][holder]["id"] for holder in ("public", "licensee"))
    assert public in [
        receipt["job_id"] for receipt in api("admin", "/receipts?concept=zebra").json()
    ]
    page = api("admin", f"/console/receipts?reference={licensee}").text
    assert "Licences then held" in page and "No listed concept" not in page
