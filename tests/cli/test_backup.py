"""`dyme backup` and `dyme restore`, and what every command does to a database that it inspects."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dyme_adapters.errors import DymeError
from dyme_cli.main import app
from dyme_service.process import process_components
from dyme_service.settings import Settings
from tests.cli.test_records import dyme, server
from tests.service.records import invoked, upload

DATABASE, LOG = Path(".dyme/dyme.db"), Path(".dyme/dyme.db-wal")
RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "data"
INSPECTING = ["audit verify", "audit export", "keys list", "adapters list", "recover"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)


@pytest.fixture
def crashed():
    """A data folder as a killed server leaves it, and a backup from two checkpoints before."""
    components = server()
    upload(components, "Simba")
    dyme("backup", "--out", "backup.db")
    for number in range(20):
        upload(components, f"Zork{number}", reference="x" * 200)
    components.database.close()
    upload(components, "Elsa")
    shutil.copytree(".dyme", "crashed")
    components.database.close()
    shutil.rmtree(".dyme")
    Path("crashed").rename(".dyme")


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_a_backup_of_a_running_server_is_restored_whole_over_a_crashed_one(crashed):
    assert [path.name for path in Path().glob("backup*")] == ["backup.db"]
    assert Path("backup.db").stat().st_mode & 0o077 == 0
    assert "no store at" in dyme("restore", "backup.db", "--data", "elsewhere")
    assert "dyme recover" in dyme("restore", "backup.db")
    assert "1 entries" in dyme("audit", "verify")
    dyme("recover", "--accept")
    assert invoked(server(), "Simba and Elsa") == ["Simba"]

    (kept,) = Path(".dyme").glob("dyme.db.replaced-*[0-9]")
    assert "22 entries" in dyme("audit", "verify", "--database", f"sqlite:///{kept}")


def test_a_backup_that_was_copied_over_a_crashed_database_passes_nothing(crashed):
    shutil.copy("backup.db", DATABASE)
    for words in ("audit verify", "backup --out backup.db"):
        with pytest.raises(DymeError, match=r"damaged|malformed"):
            dyme(*words.split())
    with pytest.raises(DymeError, match="dyme restore"), process_components(Settings()):
        pass
    lines = CliRunner().invoke(app, ["doctor"]).stdout.splitlines()
    assert any(line.startswith("fail") and "dyme restore" in line for line in lines)
    dyme("restore", "backup.db")
    assert "1 entries" in dyme("audit", "verify")


def test_a_clean_stop_empties_the_log_even_while_another_program_has_the_file_open():
    with process_components(Settings(embedder="none")) as components:
        upload(components)
        other = sqlite3.connect(DATABASE)
        other.execute("SELECT * FROM audit").fetchall()
        assert LOG.stat().st_size
    with closing(other):
        assert LOG.stat().st_size == 0


def test_nothing_is_restored_under_a_running_server_or_from_a_file_that_is_no_backup():
    server().database.close()
    dyme("backup", "--out", "backup.db")
    whole = Path("backup.db").read_bytes()
    bad = {"empty": b"", "text": b"name\nSimba\n" * 99, "cut": whole[: len(whole) // 2]}
    for name, content in bad.items():
        Path(name).write_bytes(content)
    before = files()
    for name in (*bad, DATABASE):
        with pytest.raises(DymeError, match=str(name)):
            dyme("restore", name)
    with pytest.raises(DymeError, match="database itself"):
        dyme("backup", "--out", DATABASE)
    assert files() == before

    program = f"c = __import__('sqlite3').connect('{DATABASE}'); c.execute('SELECT * FROM audit')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-ISc", f"{program}; input('.')"], **pipes) as running:
        running.stdout.read(1)
        with pytest.raises(DymeError, match="Stop the server"):
            dyme("restore", "backup.db")
        running.communicate(b"\n")
    assert DATABASE.read_bytes() == before[DATABASE]


def test_postgresql_is_sent_to_its_own_tools():
    with pytest.raises(DymeError, match="pg_dump"):
        dyme("backup", "--out", "x", "--database", "postgresql://dyme@127.0.0.1:1/dyme")


@pytest.mark.parametrize("words", [*INSPECTING, "doctor", "adapters export --out ../exported"])
def test_an_inspecting_command_reads_the_first_releases_folder_and_changes_no_byte(
    words, tmp_path, monkeypatch
):
    shutil.copytree(RELEASED, "site/.dyme")
    shutil.rmtree("site/.dyme/store/policy")  # A server would write it again.
    monkeypatch.chdir("site")
    before = files()
    result = CliRunner().invoke(app, [*words.split(), "--database", f"sqlite:///{DATABASE}"])
    assert "ok    integrity" in result.stdout if words == "doctor" else result.exit_code == 0
    assert files() == before
