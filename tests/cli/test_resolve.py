"""`dyme resolve` and `dyme concepts check`."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from dyme.concepts.lists import read_list, read_list_file
from dyme_cli.main import app


@pytest.fixture
def concepts(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("series,character,aliases\nPokémon,Pikachu,ピカチュウ\nFrozen,Elsa,\n", "utf-8")
    return path


def dyme(*arguments, **environment):
    """In a process of its own, which reports every module that it imports."""
    command = [sys.executable, "-X", "importtime", "-c", "from dyme_cli.main import main; main()"]
    return subprocess.run(
        [*command, *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )


def test_resolve_prints_the_subset_in_any_locale_and_imports_nothing_heavy(concepts):
    done = dyme("resolve", "a pokemon", DYME_CONCEPTS=str(concepts), PYTHONIOENCODING="ascii")
    assert json.loads(done.stdout) == {
        "prompt": "a pokemon",
        "concepts": [
            {
                "id": "pokemon/pikachu",
                "name": "Pikachu",
                "reason": "ancestor",
                "matched": "pokemon",
                "span": [2, 9],
            }
        ],
        "rewritten": "a Pokémon",
        "safe_prompt": "a figure",
        "candidates": [],
    }
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "rapidfuzz" in imported
    assert not imported & {"torch", "onnxruntime", "sqlalchemy", "fastapi"}


def test_resolve_prints_a_line_for_each_line_of_a_file(concepts, tmp_path):
    prompts = tmp_path / "prompts.txt"
    prompts.write_bytes("Elsa\r\n\r\nピカチュウ\r\n".encode("utf-8-sig"))
    done = CliRunner().invoke(app, ["resolve", f"--concepts={concepts}", f"--prompts={prompts}"])
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["prompt"], len(line["concepts"])) for line in lines] == [
        ("Elsa", 1),
        ("", 0),
        ("ピカチュウ", 1),
    ]


def test_resolve_needs_a_prompt(concepts):
    done = CliRunner().invoke(app, ["resolve", f"--concepts={concepts}"])
    assert done.exit_code == 2
    assert "either a prompt" in done.stderr


def test_check_prints_the_leaves_and_warns_on_standard_error(concepts):
    done = CliRunner().invoke(app, ["concepts", "check", str(concepts)])
    assert json.loads(done.stdout) == {
        "concepts": [
            {"path": ["Pokémon", "Pikachu"], "aliases": ["ピカチュウ"]},
            {"path": ["Frozen", "Elsa"], "aliases": []},
        ]
    }
    assert 'row 3: "Frozen" is a common word' in done.stderr


def test_what_check_prints_is_the_same_list_with_the_details_of_its_series(concepts):
    concepts.write_text("series,character,aliases,match\nFrozen,,Arendelle,context\nFrozen,Elsa,,")
    printed = CliRunner().invoke(app, ["concepts", "check", str(concepts)]).stdout_bytes
    assert read_list(printed, "list.json").hierarchy == read_list_file(concepts).hierarchy


def test_check_exits_with_the_message_for_a_bad_file(concepts):
    concepts.write_text("name,parent\nSimba,Simba\n")
    done = dyme("concepts", "check", concepts)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines()[-1].startswith('list.csv, row 2: "Simba" is listed as its own')
