"""What leaves a server is marked and signed, and a check reads the marks of what comes back."""

import base64
import io
import json
import re

import openai
import pytest
from PIL import Image, ImageOps
from typer.testing import CliRunner

import dyme
from dyme.marking import xmp
from dyme.marking.marker import Marker
from dyme.marking.stamp import Stamp
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError
from dyme_cli.main import app
from tests.certificates import issue, validated
from tests.references import saved
from tests.service.calls import finish, generate, key_for, pictures, submit, upload
from tests.service.checks.test_check import check
from tests.service.console.visitor import Visitor, catch, png
from tests.service.records import SIMBA
from tests.timestamps import timestamp_authority

FULL = {"steps": 4, "width": None, "height": None, "seed": 0}
MADE, EDITED = "trainedAlgorithmicMedia", "compositeWithTrainedAlgorithmicMedia"


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("issued"))


@pytest.fixture(scope="module")
def plain(serve_for_module, judge):
    return serve_for_module(["generate"], judge)


@pytest.fixture(scope="module")
def signing(serve_for_module, judge, issued):
    marks = {"sign_certificate": issued.certificate, "sign_key": issued.key}
    return serve_for_module(["generate"], judge, pixel_watermark=True, **marks)


def drawn(server, prompt="a zebra", **fields):
    image = generate(server.admin, prompt, **FULL | fields).json()["images"][0]
    return base64.b64decode(image["b64_json"]), image["receipt"]


@pytest.fixture(scope="module")
def zebra(plain):
    return drawn(plain)


@pytest.fixture(scope="module")
def signed_zebra(signing):
    return drawn(signing)


def opened(file):
    return Image.open(io.BytesIO(file))


def command(*words):
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_every_route_gives_a_signed_file_whose_hash_finds_the_receipt_that_it_names(
    signing, issued
):
    api, prompt = signing.admin, "a secret cactus"  # With a random seed, so no copy of the zebra.
    job = finish(api, submit(api, prompt, n=2, format="webp"))
    page = (
        Visitor(signing, signing.admin_key)
        .open("/console/try")
        .press("Make the picture", prompt=prompt)
    )
    with openai.OpenAI(base_url=f"{signing.url}/v1", api_key=signing.admin_key) as sdk:
        asked = {"prompt": prompt, "size": "32x32"}
        link = sdk.images.generate(**asked, output_format="jpeg", response_format="url").data[0].url
        edit = sdk.images.edit(**asked, image=("a.png", png("white"))).data[0].b64_json
    (trial,) = re.findall('data:image/png;base64,([^"]+)', page.page.reply.text)
    for file, format, source_type in [
        (generate(api, prompt, {"Accept": "image/png"}).content, "PNG", MADE),
        (base64.b64decode(job["images"][1]["b64_json"]), "WEBP", MADE),
        (api.get(link).content, "JPEG", MADE),
        (base64.b64decode(edit), "PNG", EDITED),
        (base64.b64decode(trial), "PNG", MADE),
    ]:
        receipt = api.get(f"/receipts/{digest_of(file)}").json()
        assert xmp.read(file) == {
            "kind": "xmp",
            "receipt": receipt["id"],
            "source_type": source_type,
        }
        state, manifest = validated(file, issued)
        assert state == "Trusted" and receipt["id"] in json.dumps(manifest)
        assert opened(file).format == format and b"secret" not in file


def test_pixels_change_only_for_the_watermark_and_a_pipeline_saves_the_same(
    zebra, signed_zebra, issued, tmp_path
):
    result = dyme.Pipeline("demo", judge="none")("a zebra", seed=0, steps=4)
    assert opened(zebra[0]).tobytes() == result.image.tobytes() != opened(signed_zebra[0]).tobytes()
    assert b"<Iptc4xmpExt:AISystemUsed>demo<" in zebra[0] and b"c2pa" not in zebra[0]
    result.save(
        file := tmp_path / "a.png", sign_certificate=issued.certificate, sign_key=issued.key
    )
    assert Image.open(file).tobytes() == result.image.tobytes()
    assert validated(file.read_bytes(), issued)[0] == "Trusted"
    assert b"<Iptc4xmpExt:AISystemUsed>demo<" in file.read_bytes()
    with pytest.raises(DymeError, match="must end in"):
        result.save(tmp_path / "a.gif")


def test_a_check_reads_all_three_marks_and_finds_a_stripped_crop(signing, signed_zebra):
    file, receipt = signed_zebra
    body = check(signing.admin, file).json()
    assert body["made_here"] == [receipt] and body["marks"][0]["signature"] == "ours"
    assert [mark["kind"] for mark in body["marks"]] == ["c2pa", "watermark", "xmp"]
    crop = saved(ImageOps.mirror(opened(file).crop((5, 9, 85, 96))))
    body = check(signing.admin, crop).json()
    assert (body["made_here"], len(body["marks"])) == ([receipt], 1)
    assert check(key_for(signing, tenant="other"), crop).json()["made_here"] == []
    form = Visitor(signing, signing.admin_key).open("/console/receipts")
    assert receipt in form.press("Find its receipt", {"picture": ("a.png", crop)}).text


def test_metadata_counts_on_an_edit_of_its_picture_and_not_on_another(plain, zebra, tmp_path):
    file, receipt = zebra
    stamp, mirrored = Stamp("demo", receipt), ImageOps.mirror(opened(file))
    assert check(plain.admin, saved(mirrored)).json()["made_here"] == []
    assert check(plain.admin, xmp.saved(mirrored, "jpeg", stamp)).json()["made_here"] == [receipt]
    other = ImageOps.flip(pictures(generate(plain.admin, "a fox", **FULL).json())[0])
    forger = issue(tmp_path)
    for marker in Marker(), Marker.load(forger.certificate, forger.key):
        body = check(plain.admin, marker.encode(other, "png", stamp)).json()
        assert (body["made_here"], body["marks"][0]["receipt"]) == ([], receipt)


def test_with_no_server_a_check_believes_the_certificate_and_the_watermark(
    zebra, signed_zebra, issued, tmp_path
):
    signed = Marker.load(issued.certificate, issued.key).encode(
        opened(zebra[0]), "png", Stamp("demo", zebra[1])
    )
    files = {"xmp": zebra[0], "signed": signed, "watermark": saved(opened(signed_zebra[0]))}
    for name, file in files.items():
        (tmp_path / name).write_bytes(file)
    options = "--concepts", dyme.demo.CONCEPTS, "--certificate", issued.certificate
    lines = command("check", *(tmp_path / name for name in files), *options, "--embedder", "none")
    found = [json.loads(line) for line in lines.splitlines()]
    assert [each["made_here"] for each in found] == [[], [zebra[1]], [f"{signed_zebra[1][:12]}-0"]]
    assert found[0]["marks"] == [{"kind": "xmp", "receipt": zebra[1], "source_type": MADE}]


def test_a_drawing_that_the_guard_caught_is_labelled_for_its_reviewer(serve):
    server = serve(roles=())
    upload(server.admin, "Disney,The Lion King,Simba", header="brand,series,character")
    catch(server.components, SIMBA, "a lion cub", image=opened(png("red")))
    (review,) = server.admin.get("/reviews").json()
    assert xmp.read(server.admin.get(f"/reviews/{review['id']}/picture").content)


def test_evidence_and_the_audit_head_verify_until_they_are_altered(signing, issued, tmp_path):
    notice, file = upload(signing.admin, "Varnak")["id"], tmp_path / "evidence"
    key_for(signing)  # A second entry, which can be cut off.
    officer, stranger = Visitor(signing, signing.admin_key), issue(tmp_path).certificate
    export = signing.admin.get("/audit/export").content
    header, *entries, _ = map(json.loads, export.splitlines())
    cut = [header | {"entries": len(entries), "head": entries[-1]["hash"]}, *entries]
    report = signing.admin.get(f"/takedowns/{notice}/report").content
    downloaded = officer.client.get(f"/console/notices/{notice}/evidence").content
    for whole, altered in [
        (export, "\n".join(map(json.dumps, cut)).encode()),
        (report, report.replace(b"Varnak", b"Vornak")),
        (downloaded, downloaded + b"<p>And more.</p>"),
    ]:
        file.write_bytes(whole)
        assert "signed by CN=signer" in command(
            "audit", "verify", file, "--certificate", issued.certificate
        )
        with pytest.raises(DymeError, match="was not signed with"):
            command("audit", "verify", file, "--certificate", stranger)
        file.write_bytes(altered)
        with pytest.raises(DymeError, match="was altered"):
            command("audit", "verify", file, "--certificate", issued.certificate)
    assert signing.admin.get("/audit/verify").json()["signature"]


def test_a_key_that_cannot_sign_stops_the_server_before_it_stores_anything(serve, issued, tmp_path):
    wrong = {"sign_certificate": issued.certificate, "sign_key": issue(tmp_path).key}
    with pytest.raises(DymeError, match="does not belong"):
        serve(roles=(), data=tmp_path / "data", **wrong)
    assert not (tmp_path / "data").exists()


def test_a_server_has_its_manifests_timestamped(serve, issued, tmp_path):
    marks = {"sign_certificate": issued.certificate, "sign_key": issued.key}
    with timestamp_authority(tmp_path / "clock") as clock:
        file, _ = drawn(serve(["generate"], timestamp_authority=clock.url, **marks), steps=1)
    assert "time" in validated(file, issued, clock.certificate)[1]["signature_info"]
