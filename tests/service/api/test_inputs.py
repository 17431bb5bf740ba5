"""Pictures, style LoRAs and weights over HTTP, and through OpenAI's SDK."""

import base64
import io
from functools import partial
from pathlib import Path

import numpy as np
import openai
import pytest
from PIL import Image

import dyme
from dyme import demo
from dyme.demo.detector import detect
from dyme_adapters.canonical import digest_of
from dyme_adapters.peft_format import export_adapter
from tests.engine.bench import distance
from tests.service import calls
from tests.service.calls import key_for, pictures, random_adapter, refusal

RUFO = "Rufo Brightmane"

# The demo's judge refuses about one seed in a hundred of an edit of a blank picture.
generate = partial(calls.generate, seed=1)


@pytest.fixture(scope="module")
def server(serve_for_module, model, judge, tmp_path_factory):
    loras = tmp_path_factory.mktemp("loras")
    export_adapter(random_adapter(model, "Ink"), loras / "ink")
    export_adapter(random_adapter(model, "Secret"), loras / "tenants/studio/secret")
    export_adapter(random_adapter(model, "Own ink"), loras / "tenants/studio/ink")
    for nested in ("painterly/wash", "painterly/oil", "old/oil", "tenants/studio/drafts/plan"):
        export_adapter(random_adapter(model, nested), loras / nested)
    (loras / "torn.safetensors").write_bytes(b"\0" * 20)
    limits = {"max_picture_pixels": 2_000_000, "max_picture_bytes": 3_000_000}
    return serve_for_module(["generate"], judge, concepts=demo.CONCEPTS, loras=loras, **limits)


@pytest.fixture(scope="module")
def images(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.admin_key) as client:
        yield client.images


@pytest.fixture(scope="module")
def pipeline():
    return dyme.Pipeline("demo")


@pytest.fixture(scope="module")
def lion_and_zebra(pipeline):
    image = pipeline(f"{RUFO} and a zebra", seed=9, bare=True).image
    assert detect([image]) == [{RUFO, "zebra"}]
    return image


@pytest.fixture(scope="module")
def zebra(pipeline):
    return pipeline("a zebra", seed=3).image


def saved(image, format="png", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def b64(image, *args, **options):
    return base64.b64encode(saved(image, *args, **options)).decode()


def edit(server, image, prompt="a zebra", **fields):
    body = {"prompt": prompt, "image": image, "seed": 1, **fields}
    return server.admin.post("/generate", json=body)


def stored_inputs(server):
    return set(Path(server.settings.images_url).glob("*/input-*"))


def marked(ground, mark, box=(8, 8, 24, 24)):
    mask = Image.new("RGBA", (32, 32), ground)
    mask.paste(mark, box)
    return mask


def shown(data):
    return Image.open(io.BytesIO(base64.b64decode(data.b64_json)))


CLEAR = (0, 0, 0, 0)
PLAIN = Image.new("RGB", (32, 32), (204, 230, 255))
CORNER = Image.new("L", (96, 96))
CORNER.paste(255, (0, 0, 8, 8))


@pytest.mark.parametrize("fields", [{"strength": 0.3}, {"mask": b64(CORNER)}], ids=["weak", "mask"])
def test_a_listed_character_in_the_input_is_redrawn_though_no_word_names_it(
    server, lion_and_zebra, fields
):
    job = edit(server, b64(lion_and_zebra), **fields).json()
    assert detect(pictures(job)) == [{"zebra"}]
    assert [(c["name"], c["reason"]) for c in job["erasure"]["concepts"]] == [(RUFO, "picture")]
    assert "drawn again from noise" in job["warnings"][0]
    recorded = server.admin.get(f"/receipts/{job['images'][0]['receipt']}").json()["request"][
        "edit"
    ]
    assert recorded["image"] == digest_of(saved(lion_and_zebra))
    assert {region["name"] for region in recorded["redrawn"]} == {RUFO}


def test_a_pipeline_does_the_same_and_says_when_it_has_no_judge(server, pipeline, lion_and_zebra):
    result = pipeline("a zebra", image=lion_and_zebra, mask=CORNER, seed=1)
    assert detect([result.image]) == [{"zebra"}]
    assert [concept["reason"] for concept in result.concepts] == ["picture"]
    unguarded = dyme.Pipeline("demo", judge="none", loras=server.settings.loras)
    unjudged = unguarded("a zebra", image=lion_and_zebra, mask=CORNER, loras=["ink"], seed=1)
    assert RUFO in detect([unjudged.image])[0]
    assert "was not checked" in unjudged.warnings[0]
    assert "no guard enforces the list" in unjudged.warnings[1]


def test_a_licensed_character_stays_in_the_input(server, lion_and_zebra):
    grant = {"tenant": "studio", "concept": "wildmere"}
    assert server.admin.post("/licences", json=grant).status_code == 201
    body = {"prompt": "a zebra", "image": b64(lion_and_zebra), "mask": b64(CORNER), "seed": 1}
    job = key_for(server, tenant="studio").post("/generate", json=body).json()
    assert (detect(pictures(job)), job["warnings"]) == ([{RUFO, "zebra"}], [])


def test_an_input_that_shows_what_cannot_be_erased_is_refused(serve, judge, lion_and_zebra):
    untrained = serve(["generate"], judge)
    for action, code in {"erase": "concept_blocked", "refuse": "concept_refused"}.items():
        listed = {"file": ("list.csv", f"character,action\n{RUFO},{action}\n")}
        assert untrained.admin.post("/takedowns", files=listed).is_success
        reply = edit(untrained, b64(lion_and_zebra))
        assert refusal(reply) == (403, code)
        assert reply.json()["error"]["message"].startswith(f'The input picture shows "{RUFO}"')


def test_a_phones_photo_is_turned_upright_and_brought_to_the_models_size(server):
    exif = Image.Exif()
    exif[0x0112] = 6
    noise = np.random.default_rng(0).integers(
        (190, 216, 236), (218, 244, 256), (600, 2400, 3), np.uint8
    )
    photo = b64(Image.fromarray(noise), "jpeg", exif=exif, quality=100)
    assert len(photo) > server.settings.max_body_bytes
    job = edit(server, f"data:image/jpeg;base64,{photo}", strength=0.1, n=2).json()
    assert [each.size for each in pictures(job)] == [(48, 192)] * 2
    assert "resized from 600×2400 to 48×192" in job["warnings"][-1]


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"image": "file:picture.png"}, 400, "image"),
        ({"image": base64.b64encode(b"no picture").decode()}, 400, "image"),
        ({"image": ""}, 400, "image"),
        ({"image": b64(Image.new("1", (2000, 2000)))}, 413, "image"),
        ({"image": b64(Image.new("1", (90_000, 1)))}, 400, "image"),
        ({"image": b64(PLAIN), "mask": b64(Image.new("L", (32, 64)))}, 400, "mask"),
        ({"image": b64(PLAIN), "mask": b64(Image.new("L", (32, 32)))}, 400, "mask"),
        ({"image": b64(PLAIN), "mask": b64(marked("black", CLEAR))}, 400, "mask"),
        ({"image": b64(PLAIN), "mask": b64(marked(CLEAR, "red"))}, 400, "mask"),
        ({"image": b64(PLAIN), "mask": b64(marked("skyblue", CLEAR))}, 400, "mask"),
        ({"image": b64(PLAIN), "mask": b64(marked("white", "red"))}, 400, "mask"),
        ({"image": b64(PLAIN), "mask": b64(Image.new("L", (32, 32), 3))}, 400, "mask"),
        ({"prompt": "[zebra:cactus:0.5]", "weighted": True}, 400, "prompt"),
        ({"negative_prompt": "[kite|hat]", "weighted": True}, 400, "negative_prompt"),
        ({"loras": [{"name": "oil"}]}, 400, "loras"),
        ({"loras": [{"name": "plan"}]}, 400, "loras"),
        ({"loras": [{"name": "tenants/studio/drafts/plan"}]}, 400, "loras"),
        ({"image": b64(PLAIN), "strength": 0}, 400, "strength"),
        ({"mask": b64(PLAIN)}, 400, "mask"),
        ({"strength": 0.5}, 400, "strength"),
        ({"loras": ["ink"]}, 400, "loras"),
        ({"loras": [{"name": "inc"}]}, 400, "loras"),
        ({"loras": [{"name": "torn"}]}, 400, "loras"),
        ({"loras": [{"name": "ink", "scale": 99}]}, 400, "loras"),
    ],
)
def test_a_wrong_input_is_refused_by_its_field(server, fields, status, param):
    reply = server.admin.post("/generate", json={"prompt": "a zebra", **fields})
    assert (reply.status_code, reply.json()["error"]["param"]) == (status, param)


def test_inputs_expire_with_their_job_and_a_refused_job_leaves_none(server):
    caller, before = key_for(server, rate_limit=1), stored_inputs(server)
    statuses = [generate(caller, "a zebra", image=b64(PLAIN)).status_code for _ in range(2)]
    assert (statuses, len(stored_inputs(server) - before)) == ([200, 429], 1)
    server.components.images.expire(0)
    assert not stored_inputs(server)


def test_an_idempotency_key_belongs_to_one_picture(server):
    first, again, other = (
        generate(server.admin, "a zebra", {"Idempotency-Key": "k"}, image=b64(each))
        for each in (PLAIN, PLAIN, CORNER)
    )
    assert first.json()["id"] == again.json()["id"]
    assert other.json()["error"]["param"] == "Idempotency-Key"


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_repeated_edit_by_the_sdk_is_its_first_job(images, mode):
    asked = {"image": saved(Image.new(mode, (32, 32), (204, 230, 255, 0))), "prompt": "a zebra"}
    first, again = (images.edit(**asked, extra_headers={"Idempotency-Key": mode}) for _ in range(2))
    assert first.id == again.id


def test_a_style_lora_changes_the_picture_and_the_receipt_says_what_holds(server):
    plain, inked = (
        generate(server.admin, "a zebra", seed=1, loras=loras).json()
        for loras in (None, [{"name": "ink", "scale": 0.5}])
    )
    assert distance(*pictures(plain), *pictures(inked)) > 1
    receipt = server.admin.get(f"/receipts/{inked['images'][0]['receipt']}").json()
    assert "the output guard is what holds" in receipt["warnings"][0]
    assert [(x["name"], x["scale"], len(x["sha256"])) for x in receipt["request"]["loras"]] == [
        ("ink", 0.5, 64)
    ]


@pytest.mark.parametrize("refuser", ["the API", "the worker"])
def test_a_tenants_own_loras_are_neither_used_nor_listed_by_another(server, monkeypatch, refuser):
    if refuser == "the worker":  # as in a fleet whose API has no folder
        monkeypatch.setattr("dyme_service.jobs.intake.style_file", lambda *_: None)

    def ask(tenant, name):
        return generate(key_for(server, tenant=tenant), "a zebra", seed=1, loras=[{"name": name}])

    assert ask("studio", "secret").status_code == 200
    for name in ("secret", "tenants/studio/secret", "../studio/secret"):
        assert refusal(ask("rival", name)) == (400, "invalid_request")
    assert "secret" in ask("studio", "secrat").text and "secret" not in ask("rival", "secrat").text
    own, shared = (pictures(ask(tenant, "ink").json())[0] for tenant in ("studio", "rival"))
    assert distance(own, shared) > 1


@pytest.mark.parametrize(
    "prompt",
    ["(king rufo:1.6) and a zebra", "a zebra, " + "soft light, " * 14 + "and Rufo Brightmane"],
    ids=["heavy", "across the limit"],
)
def test_a_name_is_erased_at_any_weight_and_wherever_it_stands(server, pipeline, prompt):
    assert RUFO in detect([pipeline(prompt, seed=3, weighted=True, bare=True).image])[0]
    job = server.admin.post(
        "/generate", json={"prompt": prompt, "seed": 3, "weighted": True}
    ).json()
    assert detect(pictures(job))[0] & {RUFO, "zebra"} == {"zebra"}
    assert job["erasure"]["concepts"][0]["reason"] in ("name", "alias")


def test_the_unmodified_sdk_edits_and_transparency_is_its_mask(server, images, pipeline):
    zebra, white = pipeline("a zebra", seed=3).image, Image.new("L", (96, 96))
    white.paste(255, (0, 0, 96, 32))
    holed = zebra.copy()
    holed.putalpha(white.point(lambda value: 255 - value))
    (expected,) = pictures(edit(server, b64(zebra), "a cactus", mask=b64(white)).json())
    asked = {"prompt": "a cactus", "extra_body": {"seed": 1}}
    for reply in (
        images.edit(image=saved(zebra), mask=saved(holed), **asked).data[0],
        images.edit(image=[saved(zebra)], mask=saved(white), size="96x96", **asked).data[0],
        *images.edit(image=saved(zebra), mask=saved(holed), stream=True, **asked),
    ):
        assert distance(shown(reply), expected) <= 1
    (own,) = images.edit(image=saved(holed), **asked).data
    recorded = server.admin.get(f"/receipts/{own.receipt}").json()["request"]["edit"]
    assert (recorded["mask"], recorded["marked_by"]) == (digest_of(saved(holed)), "transparency")


def test_the_sdks_form_carries_dymes_own_fields(server, images, pipeline):
    zebra = saved(pipeline("a zebra", seed=3).image)
    extra = {"steps": 6, "strength": 0.5, "seed": 1, "erase": ["Zefira"], "weighted": True}
    extra["loras"] = [{"name": "ink", "scale": 0.5}]
    reply = images.edit(image=zebra, prompt="a zebra", quality="low", extra_body=extra)
    assert (reply.warnings[0], len(reply.erasure["concepts"])) == ("quality was ignored.", 1)
    ran = server.admin.get(f"/receipts/{reply.data[0].receipt}").json()["request"]
    assert (ran["edit"]["strength"], ran["loras"][0]["scale"], ran["weighted"]) == (0.5, 0.5, True)
    with pytest.raises(openai.BadRequestError, match="image is not valid"):
        images.edit(image=[saved(PLAIN)] * 2, prompt="a zebra")


def test_a_mask_marks_the_same_part_in_any_colour_and_any_base64(server):
    def drawn(mask):
        return pictures(edit(server, b64(PLAIN), mask=mask, steps=2).json())[0]

    white = drawn(b64(marked("black", "white")))
    assert distance(white, drawn(b64(marked("black", "white", (0, 0, 8, 8))))) > 1
    for each in (marked("black", "red"), marked("black", (1, 1, 1)), marked(CLEAR, "white")):
        assert distance(white, drawn(b64(each))) <= 1
    file = saved(marked("black", "white"), "bmp") + b"\xfb\xff"
    assert {*(url_safe := base64.urlsafe_b64encode(file))} >= {*b"_="}
    assert distance(white, drawn(url_safe.decode().rstrip("="))) <= 1


@pytest.mark.parametrize(
    ("alpha", "box", "share"),
    [(254, (0, 0, 96, 96), None), (0, (5, 5, 6, 6), None), (0, (87, 87, 96, 96), "0.879%")],
    ids=["faint", "one pixel", "a corner"],
)
def test_a_pictures_transparency_is_its_mask_only_if_it_marks_a_part(
    server, images, zebra, alpha, box, share
):
    image, opacity = zebra.convert("RGBA"), Image.new("L", zebra.size, 255)
    opacity.paste(alpha, box)
    image.putalpha(opacity)
    reply = images.edit(image=saved(image), prompt="a zebra", extra_body={"seed": 1, "steps": 2})
    recorded = server.admin.get(f"/receipts/{reply.data[0].receipt}").json()["request"]["edit"]
    assert bool(recorded["mask"]) == bool(share)
    assert (f"redrawn: {share} of it" in str(reply.warnings)) == bool(share)


@pytest.mark.parametrize("fields", [["mask_image"], ["mask_image", "mask"]])
def test_mask_image_is_the_mask_unless_there_is_another(server, zebra, fields):
    masks = {"mask_image": saved(marked("black", "white")), "mask": saved(marked("black", CLEAR))}
    files = {"image": saved(zebra)} | {field: masks[field] for field in fields}
    form = {"prompt": "a zebra", "num_inference_steps": 2, "seed": 1}
    reply = server.admin.post("/v1/images/edits", data=form, files=files).json()
    ran = server.admin.get(f"/receipts/{reply['data'][0]['receipt']}").json()["request"]
    assert (ran["edit"]["mask"], ran["steps"]) == (digest_of(masks[fields[-1]]), 2)
    assert "ignored" not in str(reply["warnings"])


def test_the_sdk_edits_as_json_just_as_by_a_form(images):
    asked = {"prompt": "a zebra", "extra_body": {"seed": 1, "steps": 2}}
    image, mask = PLAIN, marked("black", CLEAR)
    urls = [{"image_url": f"data:image/png;base64,{b64(each)}"} for each in (image, mask)]
    (form,) = images.edit(image=saved(image), mask=saved(mask), **asked).data
    asked["extra_body"]["mask"] = urls[1]
    assert distance(shown(images.edit(images=urls[:1], **asked).data[0]), shown(form)) <= 1
    with pytest.raises(openai.BadRequestError, match="No URL is fetched"):
        images.edit(images=[{"image_url": "http://127.0.0.1:9/a.png"}], **asked)
    with pytest.raises(openai.BadRequestError, match="image_url is required"):
        images.edit(images=[{"file_id": "file-1"}], **asked)


def test_a_lora_in_a_subfolder_is_found_by_its_path_or_its_name(server):
    def file_of(name):
        job = generate(key_for(server, tenant="studio"), "a zebra", loras=[{"name": name}]).json()
        receipt = server.admin.get(f"/receipts/{job['images'][0]['receipt']}").json()
        return receipt["request"]["loras"][0]["sha256"]

    assert len({*map(file_of, ["wash", "painterly/wash", "painterly\\wash.safetensors"])}) == 1
    assert len({*map(file_of, ["painterly/oil", "old/oil", "plan"])}) == 3


def test_a_weight_that_is_read_as_text_gets_a_warning(server):
    assert "read as text" in generate(server.admin, "(a zebra:0.3)").json()["warnings"][0]
    assert generate(server.admin, "a zebra (at 16:9 or so)").json()["warnings"] == []


def test_a_listed_name_inside_unsupported_syntax_is_still_resolved(server, pipeline):
    for prompt in (f"[{RUFO}:zebra:0.5]", f"[kite|{RUFO}]", "<lora:RufoBrightmane:1>"):
        found = server.admin.post("/resolve", json={"prompt": prompt}).json()["concepts"]
        assert [concept["name"] for concept in found] == [RUFO]
        with pytest.raises(dyme.DymeError, match="does not run"):
            pipeline(prompt, weighted=True)
