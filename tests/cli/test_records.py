"""`dyme keys`, `dyme audit`, `dyme adapters` and `dyme recover`."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from dyme.concepts.concept import Concept
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError
from dyme_adapters.peft_format import read_manifest
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_cli.main import app
from dyme_service.errors import Unauthenticated
from tests.references import CUB, LION
from tests.service.policy.test_reviews import record
from tests.service.records import (
    MODEL,
    OFFICER,
    SIMBA,
    components_at,
    entries,
    entry,
    invoked,
    state,
    upload,
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dyme(*words):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def server():
    return components_at("sqlite:///.dyme/dyme.db", ".dyme/store")


def test_a_key_is_printed_once_listed_without_its_secret_and_revoked():
    (secret,) = dyme("keys", "create", "--role", "auditor", "--name", "\x1b[2Jeve").split()
    actor = server().keys.authenticate(secret)
    listed = dyme("keys", "list")
    assert actor.id in listed and "auditor" in listed
    assert secret not in listed and "\x1b" not in listed
    dyme("keys", "revoke", actor.id)
    assert json.loads(dyme("keys", "list", "--json"))[0]["revoked_at"]
    with pytest.raises(Unauthenticated):
        server().keys.authenticate(secret)


@pytest.mark.parametrize(
    "command", ["audit verify", "keys list", "adapters list", "recover", "backup --out x"]
)
def test_a_mistyped_folder_is_an_error_and_is_not_created(command, tmp_path):
    with pytest.raises(DymeError, match=r"There is no .*typo"):
        dyme(*command.split(), "--data", "typo")
    assert list(tmp_path.iterdir()) == []


def test_an_export_verifies_until_it_is_altered_or_the_log_falls_short_of_it(tmp_path):
    components = server()
    upload(components, "Simba"), upload(components, "Timon")
    components.database.close()
    shutil.copytree(".dyme", "earlier")
    upload(components, "Elsa", reference="DMCA-3")
    dyme("audit", "export", "--out", "log.jsonl")
    assert "3 entries" in dyme("audit", "verify", "log.jsonl")
    assert "3 entries" in dyme("audit", "verify", "--head", "log.jsonl")
    with pytest.raises(DymeError, match="tail was cut"):
        dyme("audit", "verify", "--head", "log.jsonl", "--data", "earlier")

    header, one, two, three = dyme("audit", "export").splitlines(keepends=True)
    altered = {
        "Entry 3 was edited": [header, one, two, three.replace("DMCA-3", "DMCA-4")],
        "Entry 2 was removed": [header, one, three],
        "Entry 1 was removed or moved": [header, two, one, three],
        "tail was cut": [header, one, two],
        "line 4: this is not an audit entry": [header, one, two, three[:50]],
        "line 1": [],
    }
    for problem, lines in altered.items():
        (tmp_path / "altered.jsonl").write_text("".join(lines))
        with pytest.raises(DymeError, match=problem):
            dyme("audit", "verify", "altered.jsonl")
    (tmp_path / "resaved.jsonl").write_text(header + one + two + three, "utf-8-sig", newline="\r\n")
    assert "intact" in dyme("audit", "verify", "resaved.jsonl")


def test_a_bare_store_can_be_listed_exported_and_rolled_back(tmp_path):
    server()  # A database nearby that has never used this store is not involved.
    store, simba = Store("trained"), Concept(("Disney", "The Lion King", "Simba"))
    for recipe in ("instant", "composed", "paper"):
        store.offer(Release(MODEL, {SIMBA: entry(simba, recipe, store=store)}))
    assert "paper" in dyme("adapters", "list", "--store", "trained")
    dyme("adapters", "export", "simba", "--out", "out", "--store", "trained")
    assert read_manifest(tmp_path / "out").recipe == "paper"

    for recipe in ("composed", "instant"):
        dyme("adapters", "rollback", "--store", "trained")
        assert store.offered(MODEL).entries[SIMBA].recipe == recipe
    with pytest.raises(DymeError, match="no earlier release"):
        dyme("adapters", "rollback", "--store", "trained")
    paper = json.loads(dyme("adapters", "list", "--history", "--json", "--store", "trained"))[2]
    dyme("adapters", "rollback", "--to", paper["id"][:8], "--store", "trained")
    assert store.offered(MODEL).entries[SIMBA].recipe == "paper"
    assert "already" in dyme("adapters", "rollback", "--to", paper["id"], "--store", "trained")

    store.offer(Release("0" * 64, {SIMBA: entry(simba, store=store)}))
    first = ("adapters", "rollback", "--to", store.offer_history(MODEL)[0], "--store", "trained")
    with pytest.raises(DymeError, match="another model"):
        dyme(*first, "--fingerprint", "000")
    dyme(*first)
    assert store.offered(MODEL).entries[SIMBA].recipe == "instant"


def test_a_rollback_reaches_the_running_server():
    components = server()
    upload(components)
    components.releases.publish(MODEL, entries(components, SIMBA))
    assert SIMBA in dyme("adapters", "list")
    assert "blocked" in dyme("adapters", "rollback")
    assert state(components, SIMBA) == "blocked"
    assert components.audit.newest(1)[0].actor == "command-line"


def test_what_was_trained_can_be_exported_and_imported_into_a_server(tmp_path, loaded_demo):
    (tmp_path / "list.txt").write_text("Simba\nTimon\n")
    unjudged = ("--model", "demo", "--judge", "none")
    dyme("train", "--concepts", "list.txt", "--store", "trained", "--recipe", "instant", *unjudged)
    dyme("adapters", "export", "--out", "out", "--store", "trained")
    components = server()
    upload(components, "Simba\nElsa")
    with pytest.raises(DymeError, match="timon, which is not listed"):
        dyme("adapters", "import", "out", *unjudged)

    dyme("adapters", "import", "out/simba", *unjudged)
    (tmp_path / "out/timon/dyme.json").unlink()
    dyme("adapters", "import", "out/timon", "--concept", "Elsa", *unjudged)
    assert components.concepts.counts()["erased"] == 2
    assert components.concepts.get("elsa").adapter.recipe == "imported"
    dyme("adapters", "import", "out/simba", "--store", "another", *unjudged)
    assert "simba" in dyme("adapters", "list", "--store", "another")


def test_recover_shows_what_was_lost_and_resumes_only_when_told(tmp_path):
    components = server()
    upload(components)
    components.database.close()
    shutil.copy(".dyme/dyme.db", "backup.db")
    upload(components, "Elsa", reference="DMCA-2")
    components.reviews.correct(record(components).id, "not_this", OFFICER)
    restored = ("--database", "sqlite:///backup.db")
    result = CliRunner().invoke(app, ["recover", *restored])
    assert "DMCA-2" in result.stdout and "Nothing was changed" in str(result.exception)
    assert "not_this" in result.stdout.partition("These corrections come back")[2]

    (tmp_path / "lost.txt").write_text("Elsa")
    assert "version 4" in dyme("recover", "--accept", "lost.txt", *restored)
    assert invoked(components_at("sqlite:///backup.db", ".dyme/store"), "Elsa") == ["Elsa"]
    assert "not behind" in dyme("recover", *restored)


def test_recover_takes_only_the_reference_picture_that_was_lost(tmp_path):
    components = server()
    upload(components)
    components.database.close()
    shutil.copy(".dyme/dyme.db", "backup.db")
    (listed := tmp_path / "lost.csv").write_text("name,pictures\nElsa,elsa.png")
    (picture := tmp_path / "elsa.png").write_bytes(LION)
    components.notices.upload_once(listed)
    accept = ("recover", "--accept", "lost.csv", "--database", "sqlite:///backup.db")

    picture.write_bytes(CUB)
    with pytest.raises(DymeError, match=f'"elsa.png" whose SHA-256 is {digest_of(LION)}'):
        dyme(*accept)
    picture.write_bytes(LION)
    assert "come back as they were" in dyme(*accept)
    restored = components_at("sqlite:///backup.db", ".dyme/store")
    assert restored.pictures.png(digest_of(LION)) == components.pictures.png(digest_of(LION))
    assert "agree with it" in dyme("audit", "verify", *accept[-2:])
