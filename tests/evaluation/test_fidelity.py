import pytest
import torch
from PIL import Image

from dyme_adapters.errors import DymeError
from dyme_training.evaluation import fidelity
from dyme_training.evaluation.fidelity import Fidelity

CPU = torch.device("cpu")
COLOURS = [(10, 20, 30), (50, 20, 10), (30, 90, 70), (80, 60, 20), (5, 45, 85), (70, 15, 60)]


def flat(colour):
    return Image.new("RGB", (8, 8), colour)


@pytest.fixture
def folder(tmp_path):
    for at, colour in enumerate(COLOURS):
        flat(colour).save(tmp_path / f"{at}.png")
    return tmp_path


def distance(fid, images):
    return fid([row.numpy().tobytes() for row in fid.features(images)])


def test_fid_of_a_shifted_copy_is_the_squared_shift(folder, monkeypatch):
    def colours(images):
        return torch.tensor([image.getpixel((0, 0)) for image in images])

    monkeypatch.setattr(fidelity, "_network", lambda *choice: ("colours", colours))
    fid = Fidelity(folder, "colours", None, CPU)
    shifted = distance(fid, [flat((r + 3, g + 4, b)) for r, g, b in COLOURS])
    assert shifted.value == pytest.approx(25, abs=1e-6)
    assert shifted.low < shifted.value < shifted.high
    assert distance(fid, [*map(flat, COLOURS)]).value == pytest.approx(0, abs=1e-6)


def test_a_reference_is_read_as_it_is_shown(folder, monkeypatch):
    seen = []
    monkeypatch.setattr(
        fidelity, "_network", lambda *_: ("", lambda b: seen.extend(b) or torch.ones(len(b), 2))
    )
    Image.new("RGBA", (8, 8)).save(folder / "transparent.png")
    Fidelity(folder, "", None, CPU)
    assert seen[-1].getpixel((0, 0)) == (255, 255, 255)


def test_a_folder_without_images_or_with_a_broken_one_is_named(folder, judge):
    (folder / "empty").mkdir()
    with pytest.raises(DymeError, match="empty must hold two or more"):
        Fidelity(folder / "empty", "judge", judge, CPU)
    (folder / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(DymeError, match=r"cut\.jpg: .*picture"):
        Fidelity(folder, "judge", judge, CPU)


@pytest.mark.parametrize("features", ["vgg", "judge", "timm:no_such_network"])
def test_a_network_that_cannot_be_had_says_what_can(folder, features):
    with pytest.raises(DymeError, match="timm:NAME"):
        Fidelity(folder, features, None, CPU)
