"""/readyz fails whenever a job would fail or wait, and no failure gives away an address."""

import shutil
import threading
from types import SimpleNamespace

import psycopg
import pytest

from dyme_service import health
from dyme_service.policy.snapshot import Policy
from dyme_service.workers import warm_up
from tests.judges import FakeJudge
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
    """Takes until it is told over its first picture, as a real one does after a long list."""

    name = "slow"

    def __init__(self):
        self.embedded, self.kept = threading.Event(), None

    def sees(self, image, ids):
        self.embedded.wait(60)
        return ()

    def keep_only(self, concepts):
        self.kept = [concept.name for concept in concepts]


def test_a_worker_prepares_for_a_long_list_unasked_and_is_not_ready_meanwhile(serve, monkeypatch):
    monkeypatch.setattr(warm_up, "SLOW_SECONDS", 0)
    server = serve(roles=["generate"], judge=(judge := SlowJudge()))
    stranger = server.client()
    long = upload(server.admin, *(f"Zork{number}" for number in range(warm_up.LONG)))
    try:
        wait_for(lambda: "200 new names" in stranger.get("/readyz").text, "the warm-up", 30)
        wait_for(lambda: not server.components.registry.live(), "a fleet's API to hear", 30)
    finally:
        judge.embedded.set()
    wait_for(lambda: ready(stranger) and server.components.registry.live(), "readiness")

    upload(server.admin, "Simba")
    server.admin.post(f"/takedowns/{long['id']}/withdraw")
    assert wait_for(lambda: judge.kept, "its names to be freed", 30) == ["Simba"]
