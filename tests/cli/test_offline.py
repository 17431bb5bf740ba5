"""`dyme train`, `dyme generate` and `dyme crosstalk`, with no server."""

import json
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from PIL import Image
from typer.testing import CliRunner

from dyme import demo, pipeline
from dyme.demo.detector import detect
from dyme.detection import detector
from dyme.models.loading import load_model
from dyme_adapters.release import Calibration, Verification
from dyme_cli.main import app, main
from dyme_training.recipes.gradient import GradientTrainer
from dyme_training.verification.verifier import Verifier


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, loaded_demo):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.txt").write_text("Rufo Brightmane\nBrundo\n")


def dyme(*arguments):
    return CliRunner().invoke(app, arguments)


def train(*more):
    return dyme("train", "--concepts", "list.txt", "--store", "s", "--recipe", "instant", *more)


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_list_is_trained_once_then_drawn_and_compared(tmp_path):
    assert train().stdout == "Adapters: 2 passed.\n"
    stored = files(tmp_path / "s")
    assert train().stdout == "Nothing to train.\n"
    assert files(tmp_path / "s") == stored

    options = ("--concepts", "list.txt", "--store", "s", "--seed", "9", "--compare")
    drawn = dyme("generate", "Rufo Brightmane and a zebra", "--out", "a.png", *options)
    assert json.loads(drawn.stdout)["applied"] == ["rufo-brightmane"]
    both = Image.open("a.png")
    halves = [both.crop((left, 0, left + 96, 96)) for left in (0, both.width - 96)]
    assert detect(halves) == [{"Rufo Brightmane", "zebra"}, {"zebra"}]

    assert dyme("crosstalk", "--store", "s").exit_code == 0
    figures = json.loads((tmp_path / "crosstalk.json").read_text())
    (own, across), (back, _) = figures["input_aware"]
    assert 0 < across == back < own == 1
    assert Image.open("crosstalk.png").width > 500


@pytest.mark.parametrize("names", ["Brundo", "Rufo Brightmane\nBrundo"])
def test_a_damaged_adapter_is_made_again(tmp_path, names):
    (tmp_path / "list.txt").write_text(names)
    train("--judge", "none")
    damaged = next((tmp_path / "s" / "adapters").iterdir())
    damaged.write_bytes(b"junk")
    assert train("--judge", "none").stdout == "Adapters: 1 unverified.\n"


def test_a_concept_that_fails_verification_fails_the_command(tmp_path):
    (tmp_path / "list.txt").write_text("Brundo")
    unlearned = ("--recipe", "paper", "--updates", "1", "--batch", "1", "--rate", "0")
    result = train(*unlearned, "--verify-images", "4")
    assert result.exit_code == 1
    assert '"Brundo" stays blocked. Tried alone, it still showed' in result.stderr


def test_a_recipe_that_does_not_fit_gives_instant_adapters_and_says_so(monkeypatch):
    monkeypatch.setattr(GradientTrainer, "_backward", Mock(side_effect=MemoryError))
    result = train("--recipe", "composed", "--judge", "none")
    assert (result.exit_code, result.stdout) == (0, "Adapters: 2 unverified.\n")
    assert "composed recipe ran out of memory" in result.stderr


def test_adapters_for_fp8_are_found_by_the_commands_that_measure_them(monkeypatch):
    monkeypatch.setattr("dyme_training.offline.load_model", load_model)
    assert train("--weights", "fp8", "--judge", "none").exit_code == 0
    assert "has 0 such adapters" in str(dyme("crosstalk", "--store", "s").exception)
    assert dyme("crosstalk", "--store", "s", "--weights", "fp8").exit_code == 0
    study = ("eval", "--store", "s", "--judge", "none", "--methods", "none")
    assert "no adapters for this model" in str(dyme(*study).exception)
    results = SimpleNamespace(rows=[])
    monkeypatch.setattr("dyme_training.evaluation.evaluate.evaluate", lambda *_: results)
    monkeypatch.setattr("dyme_cli.evaluate._print_tables", lambda _: None)
    assert dyme(*study, "--weights", "fp8").exit_code == 0


def test_a_picture_that_cannot_be_written_is_refused_before_it_is_drawn():
    assert "no folder" in dyme("generate", "a zebra", "--out", "x/a.png").stderr


def test_an_adapter_that_fails_under_another_composition_fails_the_command(monkeypatch):
    def additive_only(verifier, candidate, entry):
        tried = (verifier.settings.composition,)
        passed = tried == ("additive",)
        verdict = Verification("passed" if passed else "failed", tried * passed, tried)
        return replace(
            entry, verification=verdict, calibration=Calibration(verifier.detector.fingerprint)
        )

    monkeypatch.setattr(Verifier, "__call__", additive_only)
    assert train().exit_code == 0
    result = train("--composition", "fused")
    assert (result.exit_code, result.stdout) == (1, "Adapters: 2 failed.\n")
    assert '"Brundo" stays blocked under fused. It passed only under additive.' in result.stderr


def test_with_no_list_the_demo_keeps_its_own_adapters(tmp_path):
    (tmp_path / ".dyme" / "store" / "offers").mkdir(parents=True)
    drawn = dyme("generate", "Rufo Brightmane", "--out", "a.png", "--steps", "1", "--judge", "none")
    assert len(json.loads(drawn.stdout)["applied"]) == 1


def test_a_new_bank_is_kept_outside_the_bundled_store(tmp_path, monkeypatch, small_bank):
    monkeypatch.setattr(detector, "SHIPPED", tmp_path / "nothing")  # As for another judge.
    monkeypatch.setattr(detector, "HF_ASSETS_CACHE", tmp_path / "cache")
    bundled = files(demo.STORE)
    dyme("generate", "a zebra", "--out", "a.png", "--steps", "1")
    pipeline.Pipeline(judge=None, steps=1)
    assert files(demo.STORE) == bundled
    assert all(files(tmp_path / each / "backgrounds") for each in (".dyme/store", "cache/dyme"))


def test_a_file_that_cannot_be_written_is_named_with_no_traceback(tmp_path, monkeypatch):
    (tmp_path / "crosstalk.json").mkdir()
    monkeypatch.setattr("sys.argv", ["dyme", "crosstalk", "--most", "2"])
    with pytest.raises(SystemExit, match=r"crosstalk\.json cannot be used"):
        main()
