"""A server listens while its model loads, and says what it is waiting for."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from dyme import DymeError
from dyme.request import Edit, Request
from dyme_cli.main import app
from dyme_service import health
from tests.service.calls import finish, generate, refusal, submit, upload
from tests.service.programs import Dyme, wait_for
from tests.service.server import Server

HANGING_LOAD = """
import threading
from dyme_cli.main import main
from dyme_service.workers.loader import ModelLoader
ModelLoader._load = lambda _: threading.Event().wait()
main()
"""


@pytest.fixture
def starting(model, tmp_path, monkeypatch):
    """A server that has drawn a quarter of its bank, and what lets it finish."""
    drawn = threading.Event()

    def open_judge(source, model, store, report, **given):
        report(0, 96)
        report(24, 96)
        drawn.wait()

    monkeypatch.setattr("dyme.models.loading.load_model", lambda *_: model)
    monkeypatch.setattr("dyme.bank.open_judge", open_judge)
    monkeypatch.setattr("gc.freeze", lambda: None)
    with Server(["generate"], None, None, data=tmp_path) as server:
        yield server, drawn.set
    drawn.set()


def test_lists_and_jobs_are_taken_during_a_long_start_which_says_how_far_it_is(
    starting, monkeypatch
):
    server, finish_bank = starting
    wait_for(lambda: "24 of 96" in server.admin.get("/readyz").text, "the bank")
    assert refusal(server.admin.get("/readyz")) == (503, "unavailable")
    for path in ("/healthz", "/console/login", "/v1/models"):
        assert server.admin.get(path).status_code == 200
    upload(server.admin, "Quillon")
    queued = submit(server.admin, "a zebra")

    with monkeypatch.context() as patched:
        patched.setattr(health, "START_SECONDS", 0)
        refused = generate(server.admin, "a zebra")
    assert refused.status_code == 503 and "24 of 96" in refused.text
    with ThreadPoolExecutor() as caller:
        waiting = caller.submit(generate, server.admin, "a zebra")
        finish_bank()
        assert waiting.result().status_code == 200
    assert finish(server.admin, queued)["status"] == "succeeded"
    assert refusal(generate(server.admin, "Quillon")) == (403, "concept_blocked")
    assert server.admin.get("/readyz").status_code == 200


def test_a_default_that_is_past_a_limit_is_lowered_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    options = {"max_steps": 2, "max_guidance": 3, "data": tmp_path}
    with Server(["generate"], None, "none", **options) as server:
        asked = {"prompt": "a zebra", "seed": -1}
        images = [server.admin.post("/generate", json=asked).json()["images"][0] for _ in "ab"]
        ran = server.admin.get(f"/receipts/{images[0]['receipt']}").json()["plan"]["request"]
        faint = Request("a zebra", edit=Edit("", strength=0.01))
        assert server.components.registry.expected()[0].facts.completed(faint).steps == 2
    assert (ran["steps"], ran["guidance_scale"]) == (2, 3)
    assert images[0]["seed"] != images[1]["seed"], "a seed of -1 is random"


def test_sigterm_ends_a_load_that_would_take_hours():
    with Dyme("serve", probe="/healthz", entry=("-c", HANGING_LOAD)) as server:
        wait_for(lambda: "Admin key" in server.log.read_text(), "the key", server.start().patience)
        assert server.stop() == 0


def test_a_load_that_fails_ends_the_server_and_the_next_start_prints_a_key_again(
    tmp_path, monkeypatch
):
    monkeypatch.delenv("DYME_ADMIN_KEY", raising=False)
    monkeypatch.setattr("dyme_service.logs.log_as_json", lambda: None)
    keys = set()
    for _ in range(2):
        options = ["--data", tmp_path, "--port", "0", "--model", tmp_path / "typo.safetensors"]
        result = CliRunner().invoke(app, ["serve", *map(str, options)])
        assert isinstance(result.exception, DymeError) and "typo" in str(result.exception)
        keys.add(re.search(r"#key=(\S+)", result.stdout)[1])
    listed = CliRunner().invoke(app, ["keys", "list", "--json", "--data", str(tmp_path)])
    assert len(keys) == 2 and all(key["revoked_at"] for key in json.loads(listed.stdout))
