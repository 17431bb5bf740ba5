"""`dyme calibrate` and `--false-alarms`, with the demo's real judge."""

import json
from random import Random

import pytest
from PIL import Image
from typer.testing import CliRunner

from dyme_adapters.errors import DymeError
from dyme_cli.main import app
from tests.scenes import EVERYDAY, GIRAFFE, LION, folder_of, innocent, scene, with_mascot


def dyme(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def calibrate(folder, store, *more):
    return dyme("calibrate", folder, "--store", store, "--judge", "demo", *more)


@pytest.fixture
def listed(tmp_path):
    (file := tmp_path / "list.csv").write_text(f"character\n{LION}\n{GIRAFFE}")
    return file


@pytest.fixture(scope="module")
def innocents(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("own") / "innocents", map(innocent, range(20)))


def test_a_check_stops_flagging_the_like_of_the_folder_until_another_replaces_it(
    tmp_path, listed, innocents
):
    def verdict(*more):
        options = "--concepts", listed, "--judge", "demo", "--embedder", "none", *more
        return json.loads(dyme("check", tmp_path / "unseen.png", *options).stdout)["verdict"]

    with_mascot(99).save(tmp_path / "unseen.png")
    own, store = folder_of(tmp_path / "own", map(with_mascot, range(20))), tmp_path / "store"
    assert "Kept 20 pictures" in calibrate(own, store).stdout
    assert (verdict(), verdict("--store", store)) == ("listed", "clear")
    calibrate(innocents, store)
    assert verdict("--store", store) == "listed"


@pytest.mark.parametrize("spoilt", ["lions", "noise"])
def test_no_folder_blinds_the_judge_to_what_is_listed_later(tmp_path, listed, spoilt):
    if spoilt == "lions":
        pictures = [*map(innocent, range(16)), *(scene(LION, n, seed=1) for n in EVERYDAY[:8])]
    else:
        pictures = [Image.frombytes("RGB", (96, 96), Random(n).randbytes(27648)) for n in range(20)]
    calibrate(folder_of(tmp_path / "own", pictures), store := tmp_path / "store")
    scene(LION, GIRAFFE).save(tmp_path / "both.png")
    options = "--concepts", listed, "--judge", "demo", "--embedder", "none", "--store", store
    found = json.loads(dyme("check", tmp_path / "both.png", *options).stdout)["concepts"]
    assert {each["name"] for each in found} == {LION, GIRAFFE}


def test_it_leaves_out_what_would_spoil_a_background_and_says_why(tmp_path, listed):
    own = folder_of(tmp_path / "own" / "under", map(innocent, range(16))).parent
    (own / ".DS_Store").write_text("hidden")
    (own / "notes.txt").write_text("words")
    Image.new("RGB", (96, 96)).save(own / "black.png")
    scene(LION).save(own / "lion.png")
    innocent(3).resize((192, 192)).save(own / "z.jpg")
    result = calibrate(own, tmp_path / "store", "--concepts", listed)
    assert "Kept 16 pictures, of 20 files" in result.stdout
    causes = "notes.txt: this is not a picture", "black.png: it is blank"
    copy = f"z.jpg: it is a copy of {own / 'under' / '03.png'}"
    for cause in (*causes, f'lion.png: it shows "{LION}"', copy):
        assert cause in result.stderr


def test_other_subjects_on_one_backdrop_are_not_copies(tmp_path):
    own = folder_of(tmp_path / "own", map(scene, EVERYDAY))
    assert f"Kept {len(EVERYDAY)} pictures" in calibrate(own, tmp_path / "store").stdout


def test_too_few_pictures_leave_the_earlier_background(tmp_path, innocents):
    calibrate(innocents, store := tmp_path / "store")
    (kept,) = store.rglob("folder.npz")
    before = kept.read_bytes()
    for name, pictures in {"few": map(innocent, range(3)), "same": [innocent(0)] * 20}.items():
        with pytest.raises(DymeError, match="at least 16 pictures"):
            calibrate(folder_of(tmp_path / name, pictures), store)
    assert kept.read_bytes() == before


def test_a_store_that_was_calibrated_for_another_judge_is_refused(tmp_path, listed, innocents):
    calibrate(innocents, store := tmp_path / "store")
    (own,) = (store / "backgrounds").iterdir()
    own.rename(own.with_name("another"))
    options = "--concepts", listed, "--judge", "demo", "--embedder", "none", "--store", store
    with pytest.raises(DymeError, match='not calibrated for "demo"'):
        dyme("check", innocents / "00.png", *options)


@pytest.mark.parametrize(
    "command", ["serve", "worker", "doctor", "generate", "check", "calibrate", "eval"]
)
def test_a_bad_rate_is_refused_with_a_good_one(command):
    for typed in ("0", "5e-324", "5", "1%", "nan"):
        result = dyme(command, "--false-alarms", typed)
        said = " ".join(result.stderr.replace("│", " ").split())
        assert result.exit_code == 2
        assert f'"{typed}" is not a share between 0.000001 and 1. For 1%, give 0.01.' in said
