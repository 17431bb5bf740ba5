import hashlib
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.request import Request
from tests.service.calls import (
    QUICK,
    generate,
    key_for,
    metric,
    pictures,
    publish,
    refusal,
    upload,
)


@pytest.fixture(scope="module")
def server(serve_for_module, model):
    server = serve_for_module(roles=["generate"])
    upload(server.admin, "Quillon", "Varnak")
    publish(server, model, "Quillon", "Varnak")
    return server


def distance(one, other):
    return np.abs(np.asarray(one, dtype=int) - np.asarray(other, dtype=int)).max()


def test_image_i_is_the_bare_models_for_seed_plus_i(server, model):
    job = server.admin.post("/generate", json={"prompt": "a zebra", "n": 2, "seed": 7, "steps": 2})
    work = [(Request("a zebra", seed=seed, steps=2), Erasure()) for seed in (7, 8)]
    runs = Engine(model, server.components.store).run_all(work)
    expected = model.decode([run.latents for run in runs])
    assert [image["seed"] for image in job.json()["images"]] == [7, 8]
    for served, bare in zip(pictures(job.json()), expected, strict=True):
        assert distance(served, bare.image) <= 1


def test_the_reply_says_what_was_erased_and_why(server):
    job = generate(server.admin, "Quillon and a zebra", erase=["Varnak"]).json()
    assert job["erasure"]["concepts"] == [
        {"id": "quillon", "name": "Quillon", "reason": "name", "matched": "Quillon"},
        {"id": "varnak", "name": "Varnak", "reason": "requested", "matched": "Varnak"},
    ]
    assert job["erasure"]["applied"] == ["quillon", "varnak"]
    assert (job["erasure"]["composition"], job["erasure"]["guard"]) == ("additive", "off")
    assert job["erasure"]["policy_version"] == server.components.policies.current().version


def test_resolve_names_the_subset_without_generating(server):
    before = metric(server, "dyme_job_seconds_count")
    reply = key_for(server, "auditor").post("/resolve", json={"prompt": "QUILLON at dawn"})
    assert [(c["id"], c["matched"]) for c in reply.json()["concepts"]] == [("quillon", "QUILLON")]
    assert reply.json()["rewritten"] == "Quillon at dawn"
    doubtful = server.admin.post("/resolve", json={"prompt": "zuillon at dawn"}).json()
    assert (doubtful["concepts"], doubtful["rewritten"]) == ([], "zuillon at dawn")
    assert [(c["id"], c["reason"]) for c in doubtful["candidates"]] == [("quillon", "typo")]
    assert metric(server, "dyme_job_seconds_count") == before


@pytest.mark.parametrize("format", ["png", "jpeg", "webp"])
def test_an_image_comes_in_the_format_asked_for_in_the_body_or_by_accept(server, format):
    (in_json,) = pictures(generate(server.admin, "a zebra", format=format).json())
    as_bytes = generate(server.admin, "a zebra", {"Accept": f"*/*;q=0.1, image/{format}"})
    assert in_json.format == Image.open(io.BytesIO(as_bytes.content)).format == format.upper()
    assert as_bytes.headers["content-type"] == f"image/{format}"


def test_an_images_receipt_is_found_by_its_id_and_by_its_hash_but_not_by_another_tenant(server):
    reply = generate(server.admin, "quillon", {"Accept": "image/png"}, seed=3)
    digest = hashlib.sha256(reply.content).hexdigest()
    receipt = server.admin.get(f"/receipts/{reply.headers['x-receipt-id']}").json()
    assert receipt == server.admin.get(f"/receipts/{digest}").json()
    assert (receipt["prompt"], receipt["request"]["prompt"]) == ("quillon", "Quillon")
    assert (receipt["request"]["seed"], receipt["applied"]) == (3, ["quillon"])
    assert key_for(server, tenant="other").get(f"/receipts/{digest}").status_code == 404


BAD = [
    ({"prompt": None}, 400, "prompt"),
    ({"prompt": "  "}, 400, "prompt"),
    ({"prompt": ["a"]}, 400, "prompt"),
    ({"prompt": "a" * 4001}, 413, "prompt"),
    ({"negative_prompt": "a" * 4001}, 413, "negative_prompt"),
    ({"n": 0}, 400, "n"),
    ({"n": True}, 400, "n"),
    ({"n": 17}, 413, "n"),
    ({"steps": 0}, 400, "steps"),
    ({"steps": 151}, 413, "steps"),
    ({"guidance_scale": -1}, 400, "guidance_scale"),
    ({"guidance_scale": 20.5}, 413, "guidance_scale"),
    ({"seed": -2}, 400, "seed"),
    ({"seed": 2**63 - 1, "n": 2}, 400, "seed"),
    ({"width": 33}, 400, "width"),
    ({"height": 0}, 400, "height"),
    ({"width": 4096, "height": 2048}, 413, "width"),
    ({"scheduler": "nonesuch"}, 400, "scheduler"),
    ({"format": "gif"}, 400, "format"),
    ({"erase": ["Nobody"]}, 400, "erase"),
    ({"erase": "Quillon"}, 400, "erase"),
    ({"keep": ["Quillon"]}, 400, "keep"),
]


@pytest.mark.parametrize(("fields", "status", "param"), BAD, ids=lambda value: str(value)[:30])
def test_bad_input_names_its_field(server, fields, status, param):
    reply = server.admin.post("/generate", json={"prompt": "a zebra", **QUICK, **fields})
    error = reply.json()["error"]
    assert (reply.status_code, error["param"]) == (status, param)
    assert param in error["message"]
    assert error.keys() == {"message", "type", "param", "code"}


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b'{"prompt": "a',
        b"\xff\xfe\xfa",
        b'{"prompt": "\\ud800"}',
        b'{"prompt": "a", "negative_prompt": "\\ud800"}',
        b'{"prompt": "a", "erase": ["\\ud800"]}',
        b'{"prompt": "a", "\\ud800": 1}',
        b'{"prompt": "a", "guidance_scale": NaN}',
        b'{"prompt": "a", "seed": %s}' % (b"9" * 5000),
        b"[" * 100_000,
    ],
    ids=lambda body: repr(body[:45]),
)
def test_a_body_that_is_not_sound_json_is_a_400(server, body):
    headers = {"Content-Type": "application/json"}
    reply = server.admin.post("/generate", content=body, headers=headers)
    assert refusal(reply) == (400, "invalid_request")


def test_a_body_past_the_limit_is_a_413_even_if_it_declares_no_length(server):
    chunks = (b" " * 2**16 for _ in range(17))
    assert refusal(server.admin.post("/resolve", content=chunks)) == (413, "past_limit")


def test_bad_requests_do_not_disturb_those_sent_with_them(server):
    def good():
        return generate(server.admin, "Quillon and a zebra", seed=5, steps=3).json()

    (alone,) = pictures(good())
    with ThreadPoolExecutor(8) as pool:
        jobs = [pool.submit(good) for _ in range(3)]
        bad = [
            pool.submit(server.admin.post, "/generate", json={"prompt": "a", **fields})
            for fields, *_ in BAD
        ]
    assert [reply.result().status_code for reply in bad] == [status for _, status, _ in BAD]
    assert all(distance(pictures(job.result())[0], alone) <= 1 for job in jobs)


def test_a_name_past_the_token_limit_still_has_its_adapter_run_and_the_cut_is_reported(server):
    job = generate(server.admin, "a zebra, " * 200 + "Quillon\0", seed=0).json()
    unnamed = generate(server.admin, "a zebra, " * 200, seed=0).json()
    assert (job["erasure"]["applied"], unnamed["erasure"]["applied"]) == (["quillon"], [])
    assert distance(*pictures(job), *pictures(unnamed)) > 1
    assert "truncated" in job["warnings"][0]


def test_only_an_admin_may_choose_the_composition(server):
    for role in ("generator", "compliance"):
        reply = generate(key_for(server, role), "Quillon", composition="average")
        assert refusal(reply) == (403, "forbidden")
    job = generate(server.admin, "Quillon", composition="average").json()
    assert job["erasure"]["composition"] == "average"


def test_every_reply_has_a_request_id_and_a_callers_own_is_kept_if_it_is_plain(server):
    unknown = server.admin.get("/nowhere", headers={"x-request-id": "trace-1"})
    keyless = generate(server.client(), "a zebra", {"x-request-id": "<b>"})
    assert (refusal(unknown), unknown.headers["x-request-id"]) == ((404, "not_found"), "trace-1")
    assert "no POST /images/generations." in server.admin.post("/images/generations").text
    assert (keyless.status_code, len(keyless.headers["x-request-id"])) == (401, 32)
