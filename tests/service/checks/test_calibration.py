"""A server that is already running takes up what `dyme calibrate` stores."""

from tests.cli.test_calibrate import calibrate
from tests.references import saved
from tests.scenes import LION, folder_of, with_mascot
from tests.service.calls import upload
from tests.service.checks.test_check import check
from tests.service.programs import wait_for


def test_a_running_server_stops_flagging_the_like_of_the_folder(serve, tmp_path, monkeypatch):
    def verdict():
        return check(server.admin, saved(with_mascot(99))).json()["verdict"]

    monkeypatch.setattr("dyme_service.runtime.BACKGROUND_SECONDS", 0.05)
    server = serve(model="none", judge="demo")
    upload(server.admin, LION)
    wait_for(lambda: server.admin.get("/readyz").is_success, "the judge")
    assert verdict() == "listed"
    calibrate(folder_of(tmp_path / "own", map(with_mascot, range(20))), server.settings.store_url)
    wait_for(lambda: verdict() == "clear", "the calibration")
