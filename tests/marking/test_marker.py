"""The files that a marker writes, as Pillow and c2pa's own reader see them."""

import io
import json
import select
import socket
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from types import SimpleNamespace
from xml.etree import ElementTree

import c2pa
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dyme.marking import manifest, xmp
from dyme.marking.marker import ENCODING, Marker
from dyme.marking.reading import bound_receipts, read_marks
from dyme.marking.signer import Signer, is_signed, read_chain
from dyme.marking.stamp import Stamp
from dyme_adapters.errors import DymeError
from dyme_service.jobs.problem import Problem
from tests.certificates import PEM, issue, validated
from tests.references import saved, sprite
from tests.timestamps import timestamp_authority

RECEIPT = "0123456789abcdef0123456789abcdef-2"
STAMP = Stamp("/home/ann/R&D <1>.gguf", RECEIPT, datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC))
IPTC = "http://cv.iptc.org/newscodes/digitalsourcetype/"
REMOTE = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dcterms="http://purl.org/dc/terms/" dcterms:provenance="{}"/>
</rdf:RDF></x:xmpmeta>"""
PICTURE = sprite("zebra").convert("RGB").resize((64, 64))


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("issued"))


@pytest.fixture(scope="module")
def signing(issued):
    return Marker.load(issued.certificate, issued.key)


def opened(file):
    return Image.open(io.BytesIO(file))


@pytest.mark.parametrize("format", ENCODING)
def test_a_file_says_what_made_it_and_when_and_keeps_its_pixels(format):
    file = Marker().encode(PICTURE, format, STAMP)
    packet = opened(file).info["xmp"]
    (description,) = ElementTree.fromstring(packet)[0]
    said = {each.tag.partition("}")[2]: each.text for each in description}
    assert packet in file and said.pop("CreatorTool").startswith("dyme ")
    assert said == {
        "DigitalSourceType": f"{IPTC}trainedAlgorithmicMedia",
        "AISystemUsed": "R&D <1>.gguf",
        "DigImageGUID": f"urn:dyme:receipt:{RECEIPT}",
        "CreateDate": "2030-01-02T03:04:05+00:00",
    }
    PICTURE.save(plain := io.BytesIO(), format, **ENCODING[format])
    assert opened(file).tobytes() == Image.open(plain).tobytes()


@pytest.mark.parametrize("format", ENCODING)
def test_a_prompt_that_another_generator_left_in_the_metadata_does_not_leave(format):
    chunks, exif = PngInfo(), Image.Exif()
    chunks.add_text("comment", "a secret prompt")
    chunks.add_itxt("XML:com.adobe.xmp", "a secret prompt")
    exif[270] = "a secret prompt"
    PICTURE.save(theirs := io.BytesIO(), "png", pnginfo=chunks, exif=exif)
    assert b"secret" in theirs.getvalue()
    assert b"secret" not in Marker().encode(Image.open(theirs), format, STAMP)


def test_transparency_is_kept():
    cut_out = sprite("zebra").convert("RGBA")
    cut_out.putpixel((0, 0), (1, 2, 3, 4))
    assert opened(Marker().encode(cut_out, "png", STAMP)).tobytes() == cut_out.tobytes()
    watermarked = opened(Marker(pixel_watermark=True).encode(cut_out, "png", STAMP))
    assert watermarked.getchannel("A").tobytes() == cut_out.getchannel("A").tobytes()


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_a_stored_sample_is_labelled_in_its_own_format(format):
    file = xmp.labelled(stored := saved(PICTURE, format))
    assert opened(file).format == format and opened(file).tobytes() == opened(stored).tobytes()
    assert xmp.read(opened(file).info["xmp"])["source_type"] == "trainedAlgorithmicMedia"


@pytest.mark.parametrize("format", ENCODING)
def test_c2pas_reader_trusts_the_file_and_not_an_altered_one(format, issued, signing):
    file = signing.encode(PICTURE, format, STAMP)
    state, active = validated(file, issued)
    assert state == "Trusted" and RECEIPT in json.dumps(active)
    (action,) = active["assertions"][0]["data"]["actions"]
    assert action["digitalSourceType"] == f"{IPTC}trainedAlgorithmicMedia"
    assert opened(file).tobytes() == opened(Marker().encode(PICTURE, format, STAMP)).tobytes()
    altered = file.replace(b"<xmp:CreateDate>2030", b"<xmp:CreateDate>2020")
    assert validated(altered, issued)[0] == "Invalid"
    assert manifest.read(altered, signing.signer.chain[0])["signature"] == "invalid"


@pytest.mark.parametrize(
    "key",
    [
        lambda: ec.generate_private_key(ec.SECP384R1()),
        lambda: ec.generate_private_key(ec.SECP521R1()),
        ed25519.Ed25519PrivateKey.generate,
        lambda: rsa.generate_private_key(65537, 2048),
    ],
)
def test_each_kind_of_key_signs_pictures_and_documents(key, tmp_path):
    issued = issue(tmp_path, key())
    marker = Marker.load(issued.certificate, issued.key)
    assert validated(marker.encode(PICTURE, "png", STAMP), issued)[0] == "Trusted"
    signature, certificate = marker.signer.sign(b"evidence"), marker.signer.chain[0]
    assert is_signed(b"evidence", signature, certificate)
    assert not is_signed(b"evidence.", signature, certificate)


def test_only_the_operators_own_signature_binds_a_receipt(signing, tmp_path):
    forged = issue(tmp_path)  # Its subject and its issuer have the same names.
    forger, ours = Marker.load(forged.certificate, forged.key), signing.signer.chain[0]
    for marker, signature, bound in (signing, "ours", (RECEIPT,)), (forger, "other", ()):
        marks = read_marks(marker.encode(PICTURE, "png", STAMP), PICTURE, ours)
        assert [mark["receipt"] for mark in marks] == [RECEIPT, RECEIPT]
        assert (marks[0]["signature"], bound_receipts(marks)) == (signature, bound)


def test_no_address_in_a_certificate_or_a_file_is_contacted(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        issued = issue(tmp_path, ocsp=url)
        marker = Marker.load(issued.certificate, issued.key)
        assert manifest.read(marker.encode(PICTURE, "jpeg", STAMP), None)["signature"] == "other"
        PICTURE.save(remote := io.BytesIO(), "jpeg", xmp=REMOTE.format(url).encode())
        assert manifest.read(remote.getvalue(), None) is None
        with (  # The control: c2pa does see the address.
            c2pa.Context.from_dict({"verify": {"remote_manifest_fetch": False}}) as context,
            pytest.raises(c2pa.C2paError, match=url),
        ):
            c2pa.Reader("image/jpeg", remote, context=context)
        assert select.select([listener], [], [], 0)[0] == []


def test_a_damaged_manifest_is_never_ours_and_never_an_error(signing):
    file, ours, chance = signing.encode(PICTURE, "png", STAMP), signing.signer.chain[0], Random(0)
    for _ in range(30):
        damaged = bytearray(file[: chance.randrange(len(file) // 2, len(file))])
        damaged[chance.randrange(len(damaged))] ^= 0xFF
        assert bound_receipts([*filter(None, [manifest.read(bytes(damaged), ours)])]) == ()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"days": -1}, "is valid only from"),
        ({"as_authority": True}, "C2PA cannot sign"),
        ({"password": b"secret"}, "has a password"),
        ({"key": ec.generate_private_key(ec.SECP256K1())}, "must be P-256"),
    ],
)
def test_a_certificate_that_cannot_sign_is_refused_with_the_cause(options, words, tmp_path):
    issued = issue(tmp_path, **options)
    with pytest.raises(DymeError, match=words):
        Marker.load(issued.certificate, issued.key)


def test_a_certificate_that_expires_in_use_is_the_servers_fault(tmp_path):
    expired = issue(tmp_path, days=-1)
    key = load_pem_private_key(expired.key.read_bytes(), None)
    with pytest.raises(DymeError) as refusal:
        Marker(Signer(read_chain(expired.certificate), key)).encode(PICTURE, "png", STAMP)
    assert Problem.of(refusal.value).status == 503


def test_a_timestamped_manifest_outlives_its_certificate():
    """The picture was signed through `timestamp_authority`, by a certificate of five seconds."""
    folder = Path(__file__).with_name("expired")
    file, (ours, root) = (folder / "timestamped.png").read_bytes(), read_chain(folder / "chain.pem")
    issued = SimpleNamespace(authority=root.public_bytes(PEM).decode())
    assert validated(file, issued, (folder / "clock.pem").read_text())[0] == "Trusted"
    assert validated(file, issued)[0] == "Invalid"  # The control: the timestamp is not trusted.
    assert manifest.read(file, ours)["signature"] == "ours"


def test_no_picture_leaves_without_its_timestamp(issued, signing, tmp_path):
    with timestamp_authority(tmp_path / "clock") as clock:
        marker = Marker.load(issued.certificate, issued.key, False, clock.url)
        for each in marker, signing:
            _, active = validated(each.encode(PICTURE, "png", STAMP), issued, clock.certificate)
            assert ("time" in active["signature_info"]) == (each is marker)
        clock.status = 500
        with pytest.raises(DymeError, match=r"500.*--timestamp-authority") as refusal:
            marker.encode(PICTURE, "png", STAMP)
        assert Problem.of(refusal.value).status == 503
        for files, url, words in [
            ((issued.certificate, issued.key), clock.url, "status = 500"),
            ((issued.certificate, issued.key), clock.url.removeprefix("http://"), "must be an"),
            ((None, None), clock.url, "needs --sign-certificate"),
        ]:
            with pytest.raises(DymeError, match=words):
                Marker.load(*files, False, url)


def test_the_wrong_files_are_refused_by_name(issued, tmp_path):
    for certificate, key, words in [
        (issued.certificate, None, "Give both"),
        (issued.key, issued.key, "key.pem holds no certificate"),
        (issued.certificate, issued.certificate, "chain.pem holds no private key"),
        (issued.certificate, tmp_path / "absent", "absent cannot be read"),
        (issued.certificate, issue(tmp_path).key, "does not belong"),
    ]:
        with pytest.raises(DymeError, match=words):
            Marker.load(certificate, key)
