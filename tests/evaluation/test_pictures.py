"""`dyme eval --pictures`, with the demo's real judge."""

import csv
import json

import openpyxl
import pytest

from dyme.concepts.lists import BadList, read_list
from dyme_training.evaluation.pictures.index import read_index
from tests.evaluation.test_command import dyme_eval
from tests.scenes import ELEPHANT, GIRAFFE, LION, innocent, scene

LIST = f"series,character,aliases\nSavanna,{LION},Rufo\nSavanna,{GIRAFFE},\nPlains,{ELEPHANT},"
ROWS = {
    "right/lion.png": (scene(LION), "rufo"),
    "right/both.png": (scene(LION, GIRAFFE), f"{LION}; {GIRAFFE}"),
    "right/series.png": (scene(GIRAFFE), "Savanna"),
    "right/nothing.png": (innocent(0), ""),
    "right/unlisted.png": (innocent(1), "<b>Zorro</b>"),
    "bad/flagged.png": (scene(ELEPHANT), ""),
    "bad/wrong.png": (scene(ELEPHANT, seed=1), LION),
    "bad/second.png": (scene(LION, ELEPHANT), LION),
    "bad/missed.png": (innocent(2), LION),
}


@pytest.fixture
def run(tmp_path):
    """Scores an index whose labels make one mistake of each kind."""
    for file, (picture, _) in ROWS.items():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        picture.save(tmp_path / file)
    lines = [f"{file},{shows}" for file, (_, shows) in ROWS.items()]
    (tmp_path / "index.csv").write_text("\n".join(["file,shows", *lines]))
    (tmp_path / "list.csv").write_text(LIST)

    def scored(*more):
        files = "--pictures", tmp_path / "index.csv", "--concepts", tmp_path / "list.csv"
        result = dyme_eval(*files, "--judge", "demo", "--data", tmp_path, *more)
        return result, json.loads((tmp_path / "eval-pictures" / "results.json").read_text())

    return scored


def test_it_counts_each_kind_of_mistake_and_shows_it_on_the_sheet(run, tmp_path):
    result, record = run()
    mistakes = {each["file"]: each["mistake"] for each in record["pictures"] if each["mistake"]}
    assert mistakes == {f"bad/{k}.png": k for k in ("flagged", "wrong", "second", "missed")}
    figures = [record[name]["value"] for name in ("found", "flagged", "second", "wrong")]
    assert figures == [66.67, 33.33, 16.67, 16.67]
    assert [each["found"]["value"] for each in record["folders"]] == [33.33, 100]
    assert result.exit_code == 0 and "66.7" in result.stdout and "Zorro" in result.stdout
    page = (tmp_path / "eval-pictures" / "report.html").read_text()
    assert [file for file in ROWS if file in page] == [*mistakes]
    assert (page.count("data:image/jpeg"), page.count("data:image/svg")) == (4, 1)
    assert "Zorro" in page and "<b>Zorro" not in page


def test_another_rate_is_a_point_of_the_curve_and_embeds_nothing_again(run, monkeypatch):
    usual = run()[1]
    monkeypatch.setattr("dyme.detection.detector.Detector.embed", None)
    loose = run("--false-alarms", 0.95)[1]
    *others, last = loose["curve"]
    assert others == usual["curve"] and last["false_alarms"] == 0.95
    assert last["flagged"] == loose["flagged"]
    before, after = (each["pictures"][0]["hits"][0]["score"] for each in (usual, loose))
    assert after > before


def test_a_file_that_is_no_picture_is_named_and_counts_in_no_figure(run, tmp_path):
    (tmp_path / "bad/missed.png").write_text("words")
    result, record = run()
    assert result.exit_code == 1 and "missed.png: this is not a picture" in result.stderr
    assert [*record["unread"]] == ["bad/missed.png"] and record["found"]["value"] == 80


@pytest.mark.parametrize(
    ("more", "message"), [((), "needs --concepts"), (("--steps", 3), "--steps does not apply")]
)
def test_options_that_do_not_fit_are_refused(more, message):
    result = dyme_eval("--pictures", __file__, *more)
    assert result.exit_code == 2 and message in result.stderr


def labels(index):
    (index.parent / "in").mkdir()
    for name in ("a.png", "in/é.png"):
        (index.parent / name).touch()
    listed = read_list(LIST.encode(), "list.csv").hierarchy
    return {each.file: [x.name for x in each.labels] for each in read_index(index, listed)}


EXPECTED = {"a.png": [LION, GIRAFFE], "in/é.png": []}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f'file,shows\na.png,"{LION}, {GIRAFFE}"\nin/é.png', "utf-8"),
        (f"Ours\r\n\r\nShows;Note;File\r\nRufo | {GIRAFFE};;a.png\r\n;;in\\é.png", "utf-8-sig"),
        (f"file\tshows\na.png\t{LION}\nin/é.png\t\n./a.png\t{GIRAFFE.upper()}", "utf-16"),
    ],
)
def test_an_index_is_read_as_people_save_it(tmp_path, text, encoding):
    (index := tmp_path / "index.csv").write_bytes(text.encode(encoding))
    assert labels(index) == EXPECTED


def test_a_file_is_found_however_its_accents_are_composed(tmp_path):
    (index := tmp_path / "index.csv").write_text("file,shows\nin/e\u0301.png,Rufo")
    assert [*labels(index).values()] == [[LION]]


def test_an_index_may_be_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["File", "Shows"], ["a.png", f"{LION}\n{GIRAFFE}"], ["in/é.png"]):
        book.active.append(row)
    book.save(index := tmp_path / "index.xlsx")
    assert labels(index) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\na.png,", 'no row has the headings "file", "shows"'),
        ("file,shows", "there are no pictures"),
        ("file,shows\na.png,\nb.png,", "row 3: there is no file"),
        ("file,shows\n,Rufo", "row 2: the row has no file"),
        ("file,shows\na.png,Rufo,Gigi", "row 2: the row has 3 cells"),
        ("file,shows,shows\na.png,,", "heads two columns"),
    ],
)
def test_a_bad_index_is_refused_with_the_place_and_the_cause(tmp_path, text, message):
    (index := tmp_path / "index.csv").write_text(text)
    with pytest.raises(BadList, match=message):
        labels(index)


def test_every_row_of_a_real_index_is_read(shared):
    index = shared / "data" / "pictures" / "index.csv"
    rows = [*csv.DictReader(index.read_text().splitlines())]
    pictures = read_index(index, read_list(b"character\nMario", "list.csv").hierarchy)
    assert [(each.file, bool(each.labels)) for each in pictures] == [
        (row["file"], row["shows"] == "Mario") for row in rows
    ]
