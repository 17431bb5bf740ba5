"""The releases that 0.1.0 and 0.2.0 stored become rows, on SQLite and on PostgreSQL."""

import json
import shutil
from dataclasses import asdict
from unittest.mock import Mock

import pytest
from sqlalchemy import func, update

from dyme_adapters.errors import NotStored, StoreError
from dyme_adapters.store import Store
from dyme_service.db.release_tables import release_entries
from tests.released.comparing import as_released
from tests.service.db.earlier import RELEASED, copy_tables
from tests.service.records import MODEL, OFFICER, SIMBA, TIMON, entries

HISTORY = RELEASED / "0.2.0" / "history"
RECORDED = json.loads((HISTORY / "releases.json").read_text())


@pytest.fixture
def install(database_url, tmp_path):
    """Copies a released data folder's store and its tables."""

    def copy(folder):
        shutil.copytree(folder / "store", tmp_path / "store")
        copy_tables(folder / "dyme.db", database_url)

    return copy


def reads_as_recorded(server, recorded):
    release = server.releases.get(recorded["id"])
    today = json.loads(json.dumps({"id": release.id, **asdict(release)}))
    return as_released(today, recorded) == recorded and all(
        today[part].keys() == recorded[part].keys() for part in ("entries", "rejected")
    )


def test_every_release_keeps_its_id_and_needs_its_file_no_more(install, open_process, tmp_path):
    install(HISTORY)
    server = open_process()
    shutil.rmtree(tmp_path / "store" / "releases")
    assert all(reads_as_recorded(server, each) for each in RECORDED)
    assert server.evidence.check_log().discrepancies == ()

    assert server.releases.rollback(OFFICER).release_id == RECORDED[4]["id"]
    server.releases.rollback(OFFICER, to=RECORDED[1]["id"][:12])
    assert {*server.releases.releases()[0].entries} == {SIMBA, TIMON}
    server.releases.publish(MODEL, entries(server, "disney"))
    assert all(reads_as_recorded(open_process(), each) for each in RECORDED[:2])
    assert server.evidence.check_log().discrepancies == ()


def test_a_release_whose_file_is_away_spoils_no_other_and_is_converted_later(
    install, open_process, tmp_path
):
    install(HISTORY)
    away = RECORDED[4]
    file = tmp_path / "store" / "releases" / f"{away['id']}.json"
    hidden = file.rename(tmp_path / "hidden")
    server = open_process()
    assert all(reads_as_recorded(server, each) for each in RECORDED if each != away)
    with pytest.raises(NotStored):
        server.releases.get(away["id"])
    hidden.rename(file)
    server = open_process()
    file.unlink()
    assert all(reads_as_recorded(server, each) for each in RECORDED)
    assert server.evidence.check_log().discrepancies == ()


def test_a_store_that_is_away_is_asked_once_and_not_for_each_release(
    install, open_process, monkeypatch
):
    install(HISTORY)
    with monkeypatch.context() as outage:
        outage.setattr(Store, "release_file", asked := Mock(side_effect=StoreError("away")))
        open_process()
    assert asked.call_count == 1
    assert all(reads_as_recorded(open_process(), each) for each in RECORDED[:2])


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_converted_release_is_served_whole_and_an_edit_to_it_is_found(
    install, open_process, release
):
    install(RELEASED / release / "data")
    server = open_process()
    (current,) = server.releases.releases()
    assert current.entries and current == server.store.release(current.id)
    past = server.releases.publications(current.fingerprint, current.entries)
    assert all(past[id][-1].name == entry.name for id, entry in current.entries.items())
    assert server.evidence.check_log().discrepancies == ()
    with server.database.write() as tx:
        edited = func.replace(release_entries.c.published, "additive", "average")
        tx.execute(update(release_entries).values(published=edited))
    assert "are not those in the log" in " ".join(server.evidence.check_log().discrepancies)
