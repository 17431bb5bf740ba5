"""A notice's pictures, from the upload to the concept's page. No worker looks at them here."""

import io

import pytest
from PIL import Image

from dyme_adapters.canonical import digest_of
from tests.references import CUB, LION
from tests.service.console.visitor import Visitor, new_key

LIST = "name,pictures\nSimba,simba.png\nNala,nala.png"
BOTH = {"simba.png": LION, "nala.png": CUB}


@pytest.fixture
def server(serve):
    return serve(roles=(), max_list_pictures=3, max_picture_pixels=10_000)


def files(text, pictures):
    listed = [("file", ("list.csv", text))] if text else []
    return listed + [("pictures", picture) for picture in pictures.items()]


def post(server, text=LIST, pictures=BOTH, **fields):
    return server.admin.post("/takedowns", files=files(text, pictures), data=fields)


def pictures_of(server, id):
    return [picture["digest"] for picture in server.admin.get(f"/concepts/{id}").json()["pictures"]]


def test_pictures_are_kept_and_an_amendment_need_not_send_them_again(server):
    notice = post(server).json()
    assert notice["concepts"][0]["pictures"] == [{"name": "simba.png", "digest": digest_of(LION)}]
    copy = server.admin.get(f"/pictures/{digest_of(LION)}")
    assert Image.open(io.BytesIO(copy.content)).tobytes() == Image.open(io.BytesIO(LION)).tobytes()
    assert server.client().get(f"/pictures/{digest_of(LION)}").status_code == 401
    assert server.components.audit.newest()[0].details["pictures"]["nala.png"] == digest_of(CUB)

    amended = post(server, "name,pictures\nSimba,SIMBA.png\nNala,", {}, replaces=notice["id"])
    assert (pictures_of(server, "simba"), pictures_of(server, "nala")) == ([digest_of(LION)], [])
    assert '"nala.png", which will no longer be used' in "".join(amended.json()["warnings"])


def test_the_same_list_is_a_repeat_only_with_the_same_pictures(server):
    first = post(server).json()["id"]
    assert post(server).json()["id"] == first
    assert post(server, pictures=BOTH | {"simba.png": CUB}).json()["id"] != first
    assert pictures_of(server, "simba") == [digest_of(LION), digest_of(CUB)]


def test_a_bad_picture_refuses_the_whole_upload_by_name(server):
    large = io.BytesIO()
    Image.radial_gradient("L").save(large, "png")
    for pictures, status, words in [
        (BOTH | {"nala.png": b"%PDF"}, 400, "nala.png: this is not a picture"),
        (BOTH | {"nala.png": large.getvalue()}, 413, "nala.png: the picture has more than 10,000"),
        ({"simba.png": LION}, 400, 'row 3: there is no picture "nala.png"'),
        (BOTH | {"NALA.PNG": LION}, 400, "NALA.PNG: two pictures have this name"),
        (BOTH | {"a.png": LION, "b.png": LION}, 413, "more than 3 pictures"),
    ]:
        reply = post(server, pictures=pictures)
        assert reply.status_code == status and words in reply.json()["error"]["message"]
    assert server.admin.get("/takedowns").json() == []


def test_a_picture_that_no_row_names_is_not_dropped_in_silence(server):
    warnings = post(server, "Simba", {"simba.png": LION}, dry_run=True).json()["warnings"]
    assert 'No row names "simba.png"' in "".join(warnings)


def test_the_console_keeps_what_was_chosen_until_every_picture_is_there(server):
    officer = Visitor(server, new_key(server, "compliance")).open("/console/upload")
    officer.press("Preview", files(LIST, {"simba.png": LION}))
    assert 'no picture "nala.png"' in officer.text and "Already chosen: simba.png" in officer.text
    officer.press("Preview", files("", {"nala.png": b""}))
    assert "nala.png: the file is empty" in officer.text
    officer.press("Preview", files("", {"nala.png": CUB})).press("Put it in force")
    shown = officer.open("/console/concepts/nala").page.all("img", "src")[-1]
    assert shown.endswith(digest_of(CUB)) and officer.client.get(shown).content[:4] == b"\x89PNG"


def test_a_list_given_at_start_is_uploaded_again_only_when_a_picture_changes(components, tmp_path):
    for name, data in {"list.csv": LIST.encode(), **BOTH}.items():
        (tmp_path / name).write_bytes(data)
    for simba, notices in [(LION, 1), (LION, 1), (CUB, 2), (b"broken since", 2)]:
        (tmp_path / "simba.png").write_bytes(simba)
        components.notices.upload_once(tmp_path / "list.csv")
        assert len(components.notices.newest()) == notices
