"""What one caller sends cannot hold up the server."""

import http.client
import select
from contextlib import closing

import pytest

from dyme_service.api.generate import _accepted_image
from tests.service.calls import refusal


@pytest.fixture(scope="module")
def server(serve_for_module):
    return serve_for_module(roles=(), max_body_bytes=2_000, max_list_bytes=8_000)


def declare(server, path, length):
    """A connection that has sent a request's headers, and none of its body."""
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=20)
    connection.putrequest("POST", path)
    connection.putheader("Content-Type", "multipart/form-data; boundary=x")
    connection.putheader("Content-Length", length)
    connection.endheaders()
    return closing(connection)


@pytest.mark.parametrize("path", ["/generate", "/takedowns", "/console/upload", "/console/login"])
def test_a_body_that_declares_too_much_is_refused_unread_and_its_connection_ends(server, path):
    with declare(server, path, 10**10) as connection:
        reply = connection.getresponse()
        assert (reply.status, reply.headers["connection"]) == (413, "close")


def test_a_body_that_trickles_is_refused_though_it_never_stalls(serve):
    with declare(serve(roles=(), body_seconds=0.3), "/resolve", 1_000) as connection:
        for _ in range(500):
            connection.send(b" ")
            if select.select([connection.sock], [], [], 0.05)[0]:
                break
        reply = connection.getresponse()
        assert (reply.status, reply.headers["connection"]) == (408, "close")


def test_only_a_route_that_takes_a_file_has_room_for_one(server):
    files = {"file": ("list.csv", "Simba\n" * 1_000)}
    assert server.admin.post("/takedowns?dry_run=true", files=files).status_code == 200
    assert refusal(server.admin.post("/resolve", files=files)) == (413, "past_limit")


@pytest.mark.parametrize("filler", ["a", " ", ",", "a/", "a/a;", ", "])
def test_a_huge_accept_header_is_read(filler):
    """At this length, a search that starts again at each letter would take hours."""
    assert _accepted_image(f"{filler * 1_000_000}, image/webp;q=0.5", "png") == "webp"
