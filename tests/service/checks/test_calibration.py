"""A server that is already running takes up what `dyme calibrate` stores."""

from dyme.detection.detector import open_detector
from dyme_service.receipts.embeddings import pictures_made, write_embeddings
from dyme_service.receipts.repository import write_receipts
from tests.cli.test_calibrate import calibrate
from tests.references import saved
from tests.scenes import LION, folder_of, with_mascot
from tests.service.calls import upload
from tests.service.checks.test_check import check
from tests.service.jobs.test_receipts import receipt
from tests.service.programs import wait_for


def test_a_running_server_takes_up_a_calibration(serve, judge, tmp_path, monkeypatch):
    def verdict():
        return check(server.admin, saved(with_mascot(99))).json()["verdict"]

    def stored():
        return pictures_made(database, None, database.clock())[0].data

    monkeypatch.setattr("dyme_service.runtime.BACKGROUND_SECONDS", 0.05)
    server = serve(model="none", judge="demo")
    database, made = server.components.database, [receipt(1, encoder=judge.encoder.fingerprint)]
    (before,) = judge.summarised(judge.embed([with_mascot(98)]))
    with database.write() as tx:
        write_receipts(tx, made)
        write_embeddings(tx, made, [before])
    upload(server.admin, LION)
    wait_for(lambda: server.admin.get("/readyz").is_success, "the judge")
    assert verdict() == "listed"
    calibrate(folder_of(tmp_path / "own", map(with_mascot, range(20))), server.settings.store_url)
    wait_for(lambda: verdict() == "clear", "the calibration")

    # A stale summary would have to be worked out again by every later search.
    calibrated = open_detector("demo", server.components.store, judge.encoder.device)
    (renewed,) = calibrated.summarised([before])
    assert renewed.summary != before.summary
    wait_for(lambda: stored() == renewed.to_raw(), "the summary to be renewed")
