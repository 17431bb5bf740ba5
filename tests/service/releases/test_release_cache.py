"""A process follows the release in force by its differences, and ends with the stored one."""

from sqlalchemy import select

from dyme_adapters.release import Release
from dyme_service.db.release_tables import releases
from dyme_service.policy import release_cache
from tests.service.records import FAILED, MODEL, OFFICER, SIMBA, TIMON, entries, upload


def test_a_release_is_read_whole_only_by_a_process_that_is_too_far_behind(
    open_process, monkeypatch
):
    writer, near, far = open_process(), open_process(), open_process()
    upload(writer)
    writer.releases.publish(MODEL, entries(writer, SIMBA))
    kept = near.policies.current().release(MODEL).entries[SIMBA]
    for process in (writer, far):
        process.policies.current()
    whole, read = release_cache._whole, []
    monkeypatch.setattr(release_cache, "KEPT", 3)
    monkeypatch.setattr(release_cache, "_whole", lambda tx, id: read.append(id) or whole(tx, id))

    def follow(process):
        held = process.policies.current().release(MODEL)
        with process.database.read() as tx:
            stored = Release.from_bytes(tx.scalar(select(releases.c.body)))
        assert (held, held.id) == (stored, stored.id)
        return held

    writer.releases.publish(MODEL, entries(writer, TIMON, verification=FAILED))
    assert [*follow(near).rejected] == [TIMON]
    writer.releases.publish(MODEL, entries(writer, TIMON))
    writer.releases.publish(MODEL, entries(writer, "disney"))
    writer.releases.rollback(OFFICER)
    assert follow(near).entries[SIMBA] is kept
    assert ([*follow(near).entries], read) == ([SIMBA, TIMON], [])
    assert [follow(far).id] == read
