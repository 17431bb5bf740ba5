import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from dyme_adapters.errors import StoreError
from dyme_service.errors import PolicyBehind, Unauthenticated
from dyme_service.policy.recovery import plan_recovery, recover
from tests.service.records import KING, OFFICER, actions, components_at, invoked, upload


def back_up(components):
    """The URL of a copy of the database as it is now."""
    url = components.database.url
    components.database.close()
    if url.get_backend_name() == "sqlite":
        shutil.copy(url.database, f"{url.database}_copy")
    else:
        server = url.set(drivername="postgresql", database="postgres")
        with psycopg.connect(str(server), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {url.database}_copy TEMPLATE {url.database}")
    return f"{url}".replace(url.database, f"{url.database}_copy")


def test_a_restored_database_serves_nothing_until_the_lost_lists_are_put_back(components, tmp_path):
    upload(components)
    backup = back_up(components)
    upload(components, "Elsa", reference="DMCA-2"), upload(components, "Mufasa")
    restored = components_at(backup, tmp_path / "store")
    for attempt in (restored.policies.current, lambda: upload(restored, "Pumbaa")):
        with pytest.raises(PolicyBehind, match=r"version 1, and the store has seen 3.*recover"):
            attempt()

    conflict = restored.policies.watermark.conflict()
    assert [lost["reference"] for lost in conflict.missing] == ["DMCA-2", ""]
    (found := tmp_path / "found.csv").write_text("Elsa")
    recovery = plan_recovery(restored.policies, conflict, [found])
    assert recover(restored.policies, recovery, OFFICER) == 4
    assert invoked(restored, "Simba, Elsa, Mufasa") == ["Simba", "Elsa"]
    assert restored.notices.newest()[0].reference == "DMCA-2"
    (recovered,) = restored.audit.newest(1)
    assert (recovered.action, len(recovered.details["abandoned"])) == ("policy.recovered", 1)
    restored.database.close()


@pytest.mark.parametrize("behind", [False, True])
def test_a_key_that_was_revoked_after_the_backup_is_revoked_again(tmp_path, behind):
    components = components_at(f"sqlite:///{tmp_path}/dyme.db", tmp_path / "store")
    (_, leaked), (_, kept) = (components.keys.create("admin", OFFICER) for _ in range(2))
    backup = back_up(components)
    for secret in (leaked, components.keys.create("admin", OFFICER)[1]):
        components.keys.revoke(secret, OFFICER)
    components.policies.current()
    if behind:
        upload(components)
    restored = components_at(backup, tmp_path / "store")
    assert bool(restored.policies.watermark.conflict()) == behind
    with pytest.raises(Unauthenticated):
        restored.keys.authenticate(leaked)
    assert restored.keys.authenticate(kept) and restored.evidence.check_log().problem is None


def test_a_backup_from_before_a_key_was_made_does_not_lose_its_revocation(tmp_path):
    components = components_at(f"sqlite:///{tmp_path}/dyme.db", tmp_path / "store")
    back_up(components)
    shutil.move(tmp_path / "dyme.db_copy", tmp_path / "older.db")
    _, leaked = components.keys.create("admin", OFFICER)
    newer = back_up(components)
    components.keys.revoke(leaked, OFFICER)
    components.policies.current()
    for backup in (f"sqlite:///{tmp_path}/older.db", newer):
        (restored := components_at(backup, tmp_path / "store")).policies.current()
    with pytest.raises(Unauthenticated):
        restored.keys.authenticate(leaked)


def test_a_restore_under_a_running_process_is_seen_at_once(tmp_path):
    components = components_at(f"sqlite:///{tmp_path}/dyme.db", tmp_path / "store")
    back_up(components)
    upload(components)
    with (
        closing(sqlite3.connect(tmp_path / "dyme.db_copy")) as backup,
        closing(sqlite3.connect(tmp_path / "dyme.db")) as live,
    ):
        backup.backup(live)
    with pytest.raises(PolicyBehind), components.policies.held():
        pass


def test_a_new_database_on_a_used_store_must_be_given_the_lists_that_were_in_force(tmp_path):
    upload(components_at(f"sqlite:///{tmp_path}/lost.db", tmp_path / "store"))
    new = components_at(f"sqlite:///{tmp_path}/new.db", tmp_path / "store")
    path = tmp_path / "list.csv"
    path.write_text("Elsa")
    new.notices.upload_once(path)
    with pytest.raises(PolicyBehind, match=r"is new.*another --store.*dyme recover"):
        new.policies.current()
    path.write_text(KING)
    new.notices.upload_once(path)
    assert invoked(new, "Simba and Elsa") == ["Simba"]


def test_any_number_of_new_databases_can_start_on_one_store_with_the_same_list(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text(KING)
    processes = [
        components_at(f"sqlite:///{tmp_path}/{n}.db", tmp_path / "store") for n in range(3)
    ]
    for components in processes:
        components.notices.upload_once(path)
    assert [invoked(components, "Simba") for components in processes] == [["Simba"]] * 3


def test_a_takedown_lands_while_the_store_is_away_and_is_marked_when_it_is_back(
    components, tmp_path
):
    store = tmp_path / "store"
    upload(components)
    store.rename(tmp_path / "away")
    store.write_text("")
    upload(components, "Elsa")
    assert invoked(components, "Elsa") == ["Elsa"]
    store.unlink()
    (tmp_path / "away").rename(store)
    components.policies.watermark.refresh()
    assert components.policies.watermark.own().version == 2


def test_a_process_that_cannot_read_the_marker_serves_nothing(components, open_process, tmp_path):
    upload(components)
    (watermark,) = (tmp_path / "store" / "policy").iterdir()
    watermark.write_text("{")
    with pytest.raises(StoreError, match="delete that file"):
        open_process().policies.current()
    watermark.unlink()
    assert invoked(open_process(), "Simba") == ["Simba"]
    assert actions(components) == ["notice.received"]
