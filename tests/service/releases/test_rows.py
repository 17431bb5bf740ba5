"""A server's releases are rows, which other processes follow and the store has a copy of."""

import shutil
from dataclasses import replace

import pytest
from sqlalchemy import func, select

from dyme_adapters.errors import StoreError
from dyme_adapters.release import Release
from dyme_service.db.release_tables import release_entries
from dyme_service.policy.recovery import plan_recovery, recover
from dyme_service.releases import store_copy
from dyme_service.releases.adoption import Adoption
from tests.service.records import (
    FAILED,
    MODEL,
    OFFICER,
    SIMBA,
    TIMON,
    components_at,
    entries,
    upload,
)


def in_force(process):
    return process.policies.current().release(MODEL)


def publish(process, *ids, **options):
    return process.releases.publish(MODEL, entries(process, *ids, store=process.store, **options))


def test_a_process_reads_only_the_rows_that_it_lacks_and_every_release_can_be_read(open_process):
    writer, reader = open_process(), open_process()
    upload(writer)
    publish(writer, SIMBA)
    kept, made = in_force(reader).entries[SIMBA], []
    for change in (
        lambda: publish(writer, TIMON, verification=FAILED),
        lambda: writer.releases.retry(OFFICER),
        lambda: publish(writer, TIMON),
        lambda: publish(writer, "disney"),
        lambda: writer.releases.rollback(OFFICER),
    ):
        change()
        made.append(in_force(writer))
    assert [([*each.entries], [*each.rejected]) for each in made[:2]] == [
        ([SIMBA], [TIMON]),
        ([SIMBA], []),
    ]
    assert in_force(reader) == in_force(open_process()) == made[2]
    assert in_force(reader).id == made[2].id and in_force(reader).entries[SIMBA] is kept
    assert [reader.releases.get(each.id) for each in made] == made


def test_a_process_that_slept_through_a_recovery_drops_what_the_database_lost(tmp_path):
    def opened(name):
        return components_at(f"sqlite:///{tmp_path / name}", tmp_path / "store")

    upload(server := opened("dyme.db"))
    publish(server, SIMBA)
    server.database.close()
    shutil.copy(tmp_path / "dyme.db", tmp_path / "backup.db")
    publish(server, TIMON)
    assert TIMON in in_force(server).entries
    server.database.close()
    shutil.copy(tmp_path / "backup.db", tmp_path / "dyme.db")
    policies = opened("dyme.db").policies
    recover(policies, plan_recovery(policies, policies.watermark.conflict(), []), OFFICER)
    assert [*in_force(server).entries] == [SIMBA]
    Adoption(server.policies, server.releases, MODEL).start()
    assert [*server.store.current(MODEL).entries] == [SIMBA]


def test_one_adapter_in_a_long_list_writes_one_row_and_a_small_file(components, monkeypatch):
    monkeypatch.setattr(store_copy, "MOST_CHANGES", 20)
    upload(components, "\n".join(f"Hero {n}x" for n in range(100)))
    publish(components)
    written, put = [], components.store.bucket.put
    late = entries(components, "hero-7x", recipe="composed")
    monkeypatch.setattr(components.store.bucket, "put", lambda *a: written.append(a) or put(*a))
    components.releases.publish(MODEL, late)
    with components.database.read() as tx:
        assert tx.scalar(select(func.count()).select_from(release_entries)) == 101
    assert sum(len(data) for _, data in written) < len(in_force(components).to_bytes()) / 10
    assert components.store.current(MODEL) == in_force(components)
    for _ in range(2):
        components.releases.rollback(OFFICER)
        assert components.store.current(MODEL) == in_force(components)
    assert not in_force(components).entries


def test_the_store_gives_the_later_of_an_offer_and_a_publication(components):
    upload(components)
    store, adoption = components.store, Adoption(components.policies, components.releases, MODEL)
    offered = entries(components, SIMBA, store=store)
    unlisted = {"elsa": replace(offered[SIMBA], name="Elsa")}
    store.offer(Release(MODEL, offered | unlisted))
    assert store.current(MODEL) == store.offered(MODEL)
    adoption.start()
    components.releases.rollback(OFFICER)
    publish(components, TIMON)
    version = components.policies.current().version
    adoption.run()
    assert {*store.current(MODEL).entries} == {TIMON, "elsa"}
    assert components.policies.current().version == version and len(store.offer_history(MODEL)) == 1

    store.offer(store.offered(MODEL).merge(entries(components, SIMBA, recipe="composed")))
    (current,) = store.all_current()
    assert {*current.entries} == {SIMBA, TIMON, "elsa"}
    assert current.entries[SIMBA].recipe == "composed"


@pytest.mark.parametrize("fault", ["the store was away", "the copy is torn"])
def test_a_worker_mends_the_stores_copy(components, monkeypatch, fault):
    def away(*_):
        raise StoreError("The store is away.")

    upload(components)
    with monkeypatch.context() as outage:
        outage.setattr(components.store, "put_server_copy", away)
        publish(components)
    assert not components.store.current(MODEL).entries
    if fault == "the copy is torn":
        components.store.bucket.put(f"published/{MODEL}", b"{")
    Adoption(components.policies, components.releases, MODEL).start()
    assert components.store.current(MODEL) == in_force(components)
