"""An adapter whose file is lost or corrupt is reported, reads blocked, and is trained again."""

import shutil

import pytest

from dyme_adapters.errors import AdapterRefused
from dyme_service.workers.training.queue import TrainingQueue
from dyme_training.settings import TrainSettings
from tests.service.calls import metric_in
from tests.service.records import (
    FAILED,
    MODEL,
    OFFICER,
    SIMBA,
    TIMON,
    actions,
    components_at,
    entries,
    state,
    upload,
)


@pytest.fixture
def components(tmp_path):
    components = components_at(f"sqlite:///{tmp_path}/dyme.db", tmp_path / "store")
    upload(components)
    components.releases.serve(MODEL)
    components.releases.publish(MODEL, entries(components, store=components.store))
    return components


def digest(components, id):
    return components.policies.current().release(MODEL).entries[id].digest


def file(components, id, tmp_path):
    return tmp_path / "store" / "adapters" / f"{digest(components, id)}.safetensors"


def queued(components):
    policy, held = components.policies.current(), components.releases.holds(MODEL)
    work = TrainingQueue(MODEL, TrainSettings("instant"), judged=True).next(policy, held, ())
    return {concept.id for concept in work.concepts} if work else set()


def test_a_scan_finds_what_is_damaged_later_and_earlier_failures_do_not_stop_its_training(
    components, tmp_path, caplog
):
    failed = entries(components, SIMBA, recipe="composed", verification=FAILED)
    components.releases.publish(MODEL, failed)
    components.releases.fail(MODEL, TIMON, "instant", "It once failed.")
    components.lost_adapters.scan(MODEL)
    assert not queued(components) and "release.lost" not in actions(components)

    file(components, SIMBA, tmp_path).unlink()
    file(components, TIMON, tmp_path).write_bytes(b"torn")
    components.lost_adapters.scan(MODEL)
    assert (state(components, SIMBA), state(components, TIMON)) == ("blocked", "blocked")
    assert queued(components) == {SIMBA, TIMON}
    assert actions(components)[-1] == "release.lost" and "adapters_lost" in caplog.text
    assert metric_in(components.health().scrape().decode(), "dyme_adapters_lost_total") == 2


def test_a_loss_does_not_undo_a_rollback(components, tmp_path):
    later = entries(components, SIMBA, recipe="composed", store=components.store)
    components.releases.publish(MODEL, later)
    components.releases.rollback(OFFICER)
    file(components, SIMBA, tmp_path).unlink()
    components.lost_adapters.scan(MODEL)
    assert "rolled back" in components.concepts.get(SIMBA).problem and not queued(components)


def test_a_worker_on_the_wrong_store_takes_nothing_from_the_others(components, tmp_path):
    astray = components_at(f"sqlite:///{tmp_path}/dyme.db", tmp_path / "mistyped")
    with pytest.raises(AdapterRefused):
        astray.store.adapter(digest(components, SIMBA))
    assert state(components, SIMBA) == "erased"


def test_a_store_that_is_lost_whole_is_trained_again(components, tmp_path):
    shutil.rmtree(tmp_path / "store")
    components.lost_adapters.scan(MODEL)
    assert len(queued(components)) == 4
