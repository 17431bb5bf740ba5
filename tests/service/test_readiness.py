"""/readyz fails whenever a job would fail or wait, and no failure gives away an address."""

import shutil
import threading
from types import SimpleNamespace

import psycopg
import pytest

from dyme_service import health
from dyme_service.jobs.preparation import LONG
from dyme_service.policy.snapshot import Policy
from dyme_service.workers import warm_up
from tests.judges import FakeJudge
from tests.references import ZEBRA
from tests.service.calls import generate, refusal, upload
from tests.service.programs import wait_for


@pytest.fixture
def api(serve, monkeypatch):
    """Starts a fleet's API that takes a worker to be running."""
    monkeypatch.setattr(health, "WRITE_SECONDS", 0)

    def start(**settings):
        server = serve(roles=(), **settings)
        monkeypatch.setattr(server.components.registry, "live", lambda: ["a worker"])
        return server, server.client()

    return start


def ready(stranger):
    return stranger.get("/readyz").status_code == 200


def test_it_fails_while_the_databases_disk_is_full(api, monkeypatch):
    _, stranger = api()
    assert ready(stranger)
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=4096))
        assert "disk is full" in stranger.get("/readyz").json()["error"]["message"]
    assert ready(stranger)


def test_it_fails_while_images_cannot_be_written_and_only_the_log_says_where(api, caplog):
    server, stranger = api()
    assert ready(stranger)
    (images := server.settings.data / "images").rmdir()
    images.write_text("")
    reply = stranger.get("/readyz")
    assert refusal(reply) == (503, "unavailable")
    assert str(images) not in reply.text and str(images) in caplog.text


def test_it_fails_on_a_database_that_only_reads_and_nobody_learns_its_address(
    api, postgres_url, caplog
):
    server, stranger = api(database=postgres_url)
    assert ready(stranger)
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        name = connection.info.dbname
        connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    server.components.database.close()
    signing_in = stranger.post("/console/login", data={"key": server.admin_key})
    for reply in (stranger.get("/readyz"), generate(server.admin, "a zebra"), signing_in):
        assert reply.status_code == 503
        assert name not in reply.text and "dyme@" not in reply.text
    assert name in caplog.text


def test_nobody_learns_the_address_of_a_redis_that_is_away(api, redis_server):
    _, stranger = api(redis=redis_server.url)
    redis_server.stop()
    reply = stranger.get("/readyz")
    assert "Redis" in reply.text and str(redis_server.port) not in reply.text


def test_it_fails_at_once_while_a_list_is_being_indexed(api, monkeypatch):
    _, stranger = api()
    monkeypatch.setattr(health, "PROBE_SECONDS", 0.2)
    indexed = threading.Event()
    monkeypatch.setattr(Policy, "resolve", lambda *_: indexed.wait(60))
    try:
        assert "indexed" in stranger.get("/readyz").json()["error"]["message"]
    finally:
        indexed.set()
    wait_for(lambda: ready(stranger), "readiness")


class SlowJudge(FakeJudge):
    """Takes until it is told over a list's captions, as a real one does over a long list's."""

    name = "slow"

    def __init__(self):
        self.embedded, self.kept = threading.Event(), None

    def prepare(self, concepts, release=None):
        self.embedded.wait(60)

    def keep_only(self, concepts):
        self.kept = [concept.name for concept in concepts]


@pytest.fixture
def slow_judge(monkeypatch):
    monkeypatch.setattr(health, "PREPARE_SECONDS", 0)
    yield (judge := SlowJudge())
    judge.embedded.set()


def test_a_worker_prepares_for_a_long_list_unasked_and_is_not_ready_meanwhile(
    serve, slow_judge, monkeypatch
):
    monkeypatch.setattr(warm_up, "SLOW_SECONDS", 0)
    server = serve(roles=["generate"], judge=slow_judge)
    stranger = server.client()
    long = upload(server.admin, *(f"Zork{number}" for number in range(LONG)))
    assert "200 new names" in stranger.get("/readyz").text
    wait_for(lambda: not server.components.registry.live(), "a fleet's API to hear", 30)
    slow_judge.embedded.set()
    wait_for(lambda: ready(stranger) and server.components.registry.live(), "readiness")

    upload(server.admin, "Simba")
    server.admin.post(f"/takedowns/{long['id']}/withdraw")
    assert wait_for(lambda: slow_judge.kept, "its names to be freed", 30) == ["Simba"]


def test_a_server_that_starts_with_any_list_is_ready_only_once_a_check_would_be_answered(
    serve, slow_judge, tmp_path
):
    (listed := tmp_path / "list.csv").write_text("name\nSimba")
    server = serve(model="none", judge=slow_judge, concepts=listed)
    assert "1 new name" in server.client().get("/readyz").json()["error"]["message"]
    slow_judge.embedded.set()
    wait_for(lambda: ready(server.client()), "readiness")
    assert server.admin.post("/check", files={"image": ZEBRA}).json()["verdict"] == "clear"


def test_a_few_new_names_make_a_worker_unready_only_when_they_prove_slow(
    serve, slow_judge, monkeypatch
):
    monkeypatch.setattr(warm_up, "SLOW_SECONDS", 600)
    server = serve(model="none", judge=slow_judge)
    live = server.components.registry.live_inspectors
    wait_for(lambda: not live()[0].preparation.slow, "its start to end")
    upload(server.admin, "Simba")
    stranger = server.client()
    assert ready(stranger)
    slow_judge.embedded.set()
    wait_for(lambda: not live()[0].preparation.lacking(server.components.policies.current()), "it")

    monkeypatch.setattr(warm_up, "SLOW_SECONDS", 0)
    slow_judge.embedded.clear()
    upload(server.admin, "Timon")
    wait_for(lambda: "1 new name" in stranger.get("/readyz").text, "the delay", 30)


def test_a_fleets_api_is_not_ready_until_a_worker_has_prepared_for_a_long_list(
    serve, slow_judge, postgres_url, redis_url, tmp_path
):
    shared = {"database": postgres_url, "redis": redis_url, "data": tmp_path, "model": "none"}
    api, _ = serve(roles=(), **shared), serve(judge=slow_judge, **shared)
    stranger = api.client()
    assert ready(stranger)
    upload(api.admin, *(f"Zork{number}" for number in range(LONG)))
    assert "200 new names" in stranger.get("/readyz").text
    slow_judge.embedded.set()
    wait_for(lambda: ready(stranger), "readiness")


def test_a_long_list_that_is_quickly_prepared_for_fails_no_probe(serve, monkeypatch):
    monkeypatch.setattr(health, "PREPARE_SECONDS", 60)
    server = serve(model="none", judge=FakeJudge())
    upload(server.admin, *(f"Zork{number}" for number in range(LONG)))
    assert ready(server.client())
