"""Small requests that would cost a server much are refused, bounded or charged for."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from dyme import pictures
from dyme_service.jobs.job import GENERATE
from tests.references import saved
from tests.service.calls import generate, key_for, refusal, submit, upload

ASYNC = {"Prefer": "respond-async"}
LARGEST = saved(Image.new("1", (1000, 1000), "white"))


@pytest.fixture(scope="module")
def server(serve_for_module, judge):
    server = serve_for_module(["generate"], judge, max_picture_pixels=1000 * 1000)
    upload(server.admin, "Varnak")
    return server


@pytest.fixture
def idle(serve, server):
    """A server whose worker has reported its model and then stopped, so that jobs wait."""
    idle = serve(roles=(), max_queued=8)
    worker = server.components.registry.expected()[0]
    idle.components.registry.report(GENERATE, "worker", worker, 600)
    return idle


def b64(file):
    return base64.b64encode(file).decode()


ROUTES = {
    "check": lambda client, file: client.post("/check", files={"image": file}),
    "generate": lambda client, file: generate(client, "a zebra", image=b64(file), mask=b64(file)),
    "edits": lambda client, file: client.post(
        "/v1/images/edits",
        files={"image": file},
        data={"prompt": "a zebra", "steps": 1, "strength": 1},
    ),
}
by_every_route = pytest.mark.parametrize("send", ROUTES.values(), ids=ROUTES)


class Decodings:
    """Counts the pictures that are decoded, and the most at once."""

    def __init__(self):
        self.count, self.most, self._running = 0, 0, []
        self._real, self._overlap = pictures.as_shown, threading.Event()

    def __call__(self, image, **options):
        self._running.append(image)
        self.count, self.most = self.count + 1, max(self.most, len(self._running))
        if self.most > 1:
            self._overlap.set()
        self._overlap.wait(0.03)  # Leaves room for another decoding to begin, if it may.
        try:
            return self._real(image, **options)
        finally:
            self._running.pop()


@pytest.fixture
def decodings(monkeypatch):
    monkeypatch.setattr(pictures, "as_shown", counted := Decodings())
    return counted


@by_every_route
def test_a_narrow_picture_is_refused_undecoded_and_a_banner_is_not(server, decodings, send):
    for size in ((26_000, 1), (1, 1_000_000)):
        reply = send(server.admin, saved(Image.new("1", size)))
        assert refusal(reply) == (400, "invalid_request") and "too narrow" in reply.text
    assert decodings.count == 0
    assert send(server.admin, saved(Image.new("1", (320, 32), "white"))).status_code == 200


def test_a_narrow_picture_is_not_drawn_either(server):
    for fields in ({}, {"image": b64(LARGEST)}):
        reply = generate(server.admin, "a zebra", width=2304, height=16, **fields)
        assert refusal(reply) == (400, "invalid_request") and "20 times the height" in reply.text
    nearest = {"prompt": "a zebra", "size": "16x2304", "steps": 1}
    assert "16x320" in server.admin.post("/v1/images/generations", json=nearest).text
    # Rounding to the model's step would take this one past the limit.
    image = b64(saved(Image.new("1", (600, 30))))
    banner = generate(server.admin, "a zebra", image=image, width=None, height=None, strength=1)
    assert "320×16" in banner.json()["warnings"][0]


@by_every_route
def test_a_request_that_fails_is_charged_and_a_spent_key_has_nothing_decoded(
    server, decodings, send
):
    limited = key_for(server, rate_limit=1)
    assert refusal(send(limited, LARGEST[:-40])) == (400, "invalid_request")
    decodings.count = 0
    for file in (LARGEST, b"not a picture"):
        assert refusal(send(limited, file)) == (429, "rate_limited")
    assert decodings.count == 0


def test_a_full_queue_refuses_before_it_decodes_or_charges(idle, decodings):
    limited = key_for(idle, rate_limit=1)
    jobs = [submit(idle.admin, "a zebra") for _ in range(8)]
    assert refusal(generate(limited, "a zebra", ASYNC, image=b64(LARGEST))) == (429, "queue_full")
    assert decodings.count == 0
    idle.admin.delete(f"/jobs/{jobs[0]}")
    submit(limited, "a zebra")


def test_the_largest_pictures_are_decoded_one_at_a_time_across_the_api_and_the_worker(
    server, decodings
):
    with ThreadPoolExecutor(6) as pool:
        replies = [*pool.map(lambda send: send(server.admin, LARGEST), [*ROUTES.values()] * 2)]
    assert [reply.status_code for reply in replies] == [200] * 6
    assert decodings.most == 1


@pytest.mark.parametrize(
    ("fields", "work"),
    [
        ({}, 1),
        ({"steps": 1, "width": 32, "height": 32, "n": 3}, 3),
        ({"steps": 30, "width": 192, "height": 192, "n": 2}, 24),
        ({"image": b64(saved(Image.new("1", (192, 192))))}, 4),
        ({"image": b64(saved(Image.new("1", (96, 96)))), "steps": 1, "strength": 1 / 30}, 3),
        ({"image": b64(saved(Image.new("1", (96, 96)))), "strength": 5e-324}, 5),
        ({"prompt": "(a zebra:1.2), " * 260}, 1),
        ({"prompt": "(a zebra:1.2), " * 260, "weighted": True, "n": 16}, 67),
        ({"negative_prompt": "a BREAK " * 6, "weighted": True}, 2),
    ],
)
def test_a_key_is_charged_by_the_work_that_it_asks_for(idle, fields, work):
    limited, body = key_for(idle, rate_limit=2 * work), {"prompt": "a zebra", **fields}
    replies = [limited.post("/generate", json=body, headers=ASYNC) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [202, 202, 429]
    assert f"counts as {work}." in replies[2].text


def test_tenants_take_turns_by_work(idle):
    for tenant, steps, jobs in [("a", 30, 2), ("b", 10, 6)]:
        client = key_for(idle, tenant=tenant)
        for _ in range(jobs):
            submit(client, "a zebra", steps=steps, width=96, height=96)
    claimed = iter(lambda: idle.components.jobs.claim(GENERATE, "worker", None), None)
    assert "".join(job.tenant for job in claimed) == "abbabbbb"
