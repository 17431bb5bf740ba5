"""What the gateway makes of each thing that an upstream can do. The upstream is a mock."""

import base64
import threading
import time

import numpy as np
import openai
import pytest
from PIL import Image

from dyme_adapters.errors import DymeError, StoreError
from dyme_service.doctor.backends import check_upstream
from dyme_service.settings import Settings
from tests.service.calls import finish, pictures, refusal, submit, upload
from tests.service.upstream import KEY, MockUpstream, drawn, error, png


@pytest.fixture(scope="module")
def servers(serve_for_module):
    with MockUpstream() as upstream, MockUpstream() as allowed, MockUpstream() as stranger:
        given = {"upstream_model": "z-image", "upstream_key": KEY, "upstream_hosts": allowed.host}
        gateway = serve_for_module(upstream=upstream.url, judge="none", **given)
        yield gateway, upstream, allowed, stranger


@pytest.fixture
def gateway(servers, monkeypatch):
    monkeypatch.setattr("dyme_service.workers.upstream.RETRY_SECONDS", (0.01, 0.01))
    for mock in servers[1:]:
        mock.reset()
    return servers[0]


@pytest.fixture
def upstream(gateway, servers):
    return servers[1]


def ask(gateway, prompt="a zebra", **fields):
    return gateway.admin.post("/generate", json={"prompt": prompt, **fields})


def sdk(gateway):
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.admin_key)


def linking(url):
    return 200, {"data": [{"url": url, "b64_json": None}]}


def test_only_what_the_caller_chose_is_asked_for(gateway, upstream):
    job = ask(gateway, seed=7, n=2, user="u-1").json()
    usual = {"model": "z-image", "prompt": "a zebra", "response_format": "b64_json"}
    sent = sorted((call.fields for call in upstream.calls), key=lambda fields: fields["seed"])
    assert sent == [usual | {"seed": 7}, usual | {"seed": 8}]
    assert {(c.path, c.key) for c in upstream.calls} == {
        ("/v1/images/generations", f"Bearer {KEY}")
    }
    assert [picture.size for picture in pictures(job)] == [(48, 32)] * 2
    assert job["warnings"] == []

    job = ask(gateway, seed=7, steps=4, guidance_scale=0, width=100, height=60, speed="fast").json()
    chosen = {"seed": 7, "num_inference_steps": 4, "guidance_scale": 0, "size": "100x60"}
    assert upstream.calls[-1].fields == usual | chosen
    assert job["warnings"] == ["speed was ignored."]
    assert ask(gateway, loras=[{"name": "ink"}]).json()["error"]["param"] == "loras"


def test_openais_choices_are_passed_on_but_no_free_text(gateway, upstream):
    reply = sdk(gateway).images.generate(
        prompt="a zebra", size="256x256", quality="low", style="Zazu"
    )
    fields = upstream.calls[0].fields
    assert (fields["size"], fields["quality"], "style" in fields) == ("256x256", "low", False)
    assert reply.warnings == ["style was ignored."]


def test_an_edit_goes_with_its_mask_in_both_conventions_and_is_not_stretched(gateway, upstream):
    mask = Image.new("L", (60, 40))
    mask.paste(255, (0, 0, 30, 40))
    files = {"image": png(Image.new("RGB", (60, 40), "red")), "mask": png(mask)}
    ask(gateway, width=64, height=64, **{k: base64.b64encode(v).decode() for k, v in files.items()})
    (call,) = upstream.calls
    assert (call.path, call.fields["size"]) == ("/v1/images/edits", "64x64")
    assert call.fields["image"].size == (60, 40)
    assert np.array_equal(call.fields["mask_image"], mask)
    assert np.array_equal(call.fields["mask"].getchannel("A"), 255 - np.asarray(mask))

    upstream.usual = error(400, "Unknown parameter: 'mask'.", param="mask")
    reply = ask(gateway, **{k: base64.b64encode(v).decode() for k, v in files.items()})
    assert (reply.status_code, len(upstream.calls)) == (400, 2), "It is never sent with no mask."


def test_an_upstream_that_takes_no_seed_is_asked_without_one_from_then_on(serve, upstream):
    def strict(call):
        for field in call.fields.keys() - {"prompt"}:
            return error(400, f"Unknown parameter: '{field}'.", param=field)
        return drawn()

    gateway, upstream.usual = serve(upstream=upstream.url, judge="none"), strict
    for _ in range(2):
        assert "took no seed" in ask(gateway).json()["warnings"][0]
    assert [len(call.fields) for call in upstream.calls] == [3, 2, 1, 1]
    assert upstream.calls[0].key is None


def test_no_callers_request_makes_the_gateway_stop_sending_seeds(gateway, upstream):
    upstream.script = [error(400, "It must be under 2**32.", param="seed")]
    assert ask(gateway, seed=2**40).status_code == 200
    upstream.usual = lambda call: (422, {"detail": f"unsupported prompt: {call.fields}"})
    assert refusal(ask(gateway, "a seed")) == (400, "invalid_request")
    upstream.usual = drawn()
    assert ask(gateway, seed=1).json()["warnings"] == []
    assert upstream.calls[-1].fields["seed"] == 1


@pytest.mark.parametrize(
    ("reply", "answer", "calls"),
    [
        (error(400, "Rejected.", code="moderation_blocked"), (403, "unsafe_output"), 1),
        (error(403, "It showed Simba.", code="output_blocked"), (403, "unsafe_output"), 1),
        (error(400, f"Bad size, {KEY}.", param="size", code=400), (400, "invalid_request"), 1),
        (error(401, f"Incorrect API key: {KEY}."), (502, "upstream_error"), 1),
        (error(429, "Slow down."), (429, "upstream_busy"), 3),
        (error(429, "Slow down.", {"retry-after": "3600"}), (429, "upstream_busy"), 1),
        (error(429, "Pay up.", code="insufficient_quota"), (502, "upstream_error"), 1),
        (error(503, "Loading.", {"retry-after": "Fri, 01 Jan 2100"}), (429, "upstream_busy"), 3),
        ((500, b"<html>\xff"), (502, "upstream_error"), 1),
        ((307, b"", {"location": "/elsewhere"}), (502, "upstream_error"), 1),
        ((200, b"<html>"), (502, "upstream_error"), 1),
        ((200, b"{", {"content-length": 99}), (502, "upstream_error"), 1),
        ((200, {"data": []}), (502, "upstream_error"), 1),
        ((200, {"data": [{}]}), (502, "upstream_error"), 1),
        ((200, {"data": [{"b64_json": "é"}]}), (502, "upstream_error"), 1),
        ((200, {"data": [{"b64_json": "AAAA"}]}), (502, "upstream_error"), 1),
        (linking("file:///etc/passwd"), (502, "upstream_error"), 1),
        (linking("http://[bad"), (502, "upstream_error"), 1),
    ],
)
def test_a_failure_is_told_and_what_may_be_billed_is_not_asked_again(
    gateway, upstream, caplog, reply, answer, calls
):
    upstream.usual = reply
    assert refusal(told := ask(gateway)) == answer
    assert len(upstream.calls) == calls
    assert KEY not in told.text + caplog.text
    assert upstream.host not in told.text


def test_a_busy_upstream_is_waited_for(gateway, upstream):
    upstream.script = [error(429, "Slow down."), error(503, "Loading.")]
    assert ask(gateway).status_code == 200


def test_a_time_out_is_not_retried_by_dyme_or_by_openais_sdk(serve, upstream):
    gateway = serve(upstream=upstream.url, judge="none", upstream_seconds=0.5)
    upstream.usual = lambda call: time.sleep(1) or drawn()
    with pytest.raises(openai.InternalServerError) as raised:
        sdk(gateway).images.generate(prompt="a zebra")
    assert (raised.value.status_code, raised.value.code) == (504, "upstream_timeout")
    assert len(upstream.calls) == 1


def test_a_link_is_fetched_only_where_allowed_and_the_key_stays_home(gateway, upstream, servers):
    allowed, stranger = servers[2:]
    upstream.script, allowed.usual = [linking(f"{allowed.url}/a.png")], (200, png())
    assert ask(gateway).status_code == 200
    assert [(call.path, call.key) for call in allowed.calls] == [("/v1/a.png", None)]

    upstream.script = [linking("/v1/images/1/content"), (200, png())]
    assert ask(gateway).status_code == 200
    assert upstream.calls[-1].key == f"Bearer {KEY}"

    upstream.script = [linking(f"data:image/png;base64,{base64.b64encode(png()).decode()}")]
    assert ask(gateway).status_code == 200

    allowed.usual = 302, b"", {"location": f"{stranger.url}/a.png"}
    for link in (stranger.url, allowed.url, f"http://{upstream.host}@{stranger.host}/a.png"):
        upstream.script = [linking(link)]
        assert refusal(ask(gateway)) == (502, "upstream_error")
    assert stranger.calls == []


def test_a_picture_that_was_paid_for_outlasts_an_outage_of_the_store(
    gateway, upstream, monkeypatch
):
    images, failures = gateway.components.images, [StoreError("away")] * 2
    put = images.put

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return put(*arguments)

    monkeypatch.setattr(images, "put", flaky)
    upstream.script = [drawn(), lambda call: time.sleep(0.3) or drawn()]
    assert len(ask(gateway, n=2).json()["images"]) == 2
    assert (len(upstream.calls), failures) == (2, [])


def test_a_takedown_that_lands_while_the_upstream_draws_is_obeyed(gateway, upstream):
    reached, go_on = threading.Event(), threading.Event()
    upstream.script = [lambda call: reached.set() or (go_on.wait(60) and drawn())]
    job = submit(gateway.admin, "Varnak and a zebra")
    assert reached.wait(60)
    upload(gateway.admin, "Varnak")
    go_on.set()
    assert finish(gateway.admin, job)["status"] == "succeeded"
    assert [call.fields["prompt"] for call in upstream.calls] == ["Varnak and a zebra", "a zebra"]


def test_the_doctor_asks_the_upstream_for_its_models(upstream):
    settings = Settings(upstream=upstream.url, upstream_model="z-image", upstream_key=KEY)
    upstream.script = [(200, {"data": [{"id": name}]}) for name in ("z-image", "other")]
    assert [check_upstream(settings).verdict for _ in range(2)] == ["ok", "warn"]
    upstream.usual = error(401, f"Incorrect API key: {KEY}.")
    with pytest.raises(DymeError, match=r"status 401\. Incorrect API key: …"):
        check_upstream(settings)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"upstream": "127.0.0.1:9/v1"}, "must be a URL"),
        ({"upstream": "http://me:secret@127.0.0.1:9/v1"}, "no password"),
        ({"upstream_key": "Bearer dummy"}, "has a space"),
        ({"model": "stable-diffusion"}, "--model or --upstream"),
    ],
)
def test_a_wrong_setting_stops_the_start(given, cause):
    with pytest.raises(DymeError, match=cause):
        Settings(**{"upstream": "http://127.0.0.1:9/v1"} | given)
