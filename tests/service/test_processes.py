"""`dyme serve` and `dyme worker` as an operator runs them."""

import json
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from PIL import Image
from typer.main import get_command

from dyme_cli.main import app
from dyme_service.settings import Settings
from tests.service.calls import erased, finish, generate, publish, status_of, submit, upload
from tests.service.programs import DYME, Dyme, wait_for

SECRET = "a prompt that must stay out of the log"


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_every_setting_is_an_option_and_a_variable(command):
    options = {option.name: option for option in get_command(app).commands[command].params}
    for field in fields(Settings):
        assert options[field.name].opts == [f"--{field.name.replace('_', '-')}"]
        assert options[field.name].envvar == f"DYME_{field.name.upper()}"


def test_the_embedded_server_killed_and_restarted_finishes_the_jobs_it_had_accepted(
    serve, tmp_path
):
    options = ["--data", tmp_path, "--judge", "none", "--recipe", "instant", "--concurrency", 2]
    options += ["--lease-seconds", 3600]  # The restart must not have to wait for a lease.
    with Dyme("serve", *options) as first:
        welcome = first.start().log.read_text()
        key = re.search(r"/console/login#key=(\S+)", welcome)[1]
        curl = re.search(r"^curl .*", welcome, re.MULTILINE)[0]
        subprocess.run(curl, shell=True, cwd=tmp_path, check=True, capture_output=True)
        assert Image.open(tmp_path / "zebra.png").format == "PNG"

        api = first.client(key)
        jobs = [submit(api, SECRET, steps=steps) for steps in (100, 100, 1, 1)]
        wait_for(lambda: status_of(api, jobs[0]) == "running", "a job to start")
        first.kill()
        log = [json.loads(line) for line in first.log.read_text().splitlines() if line[:1] == "{"]

    queued = {
        entry["job_id"]: entry["request_id"] for entry in log if entry["event"] == "job queued"
    }
    assert all(queued[job] for job in jobs)
    assert SECRET not in str(log) and key not in str(log)

    second = serve(roles=["generate"], data=tmp_path)
    assert [finish(second.client(key), job)["status"] for job in jobs] == ["succeeded"] * 4
    assert [len(second.components.receipts.find(job)) for job in jobs] == [1] * 4
    assert second.components.jobs.find(jobs[0]).attempt == 2


def test_a_fleet_on_redis_postgresql_and_s3(serve, model, redis_server, postgres_url, s3_url):
    places = {
        "redis": redis_server.url,
        "database": postgres_url,
        "store": f"{s3_url}/store",
        "images": f"{s3_url}/images",
    }
    officer = serve(roles=(), **places)
    variables = {f"DYME_{name.upper()}": value for name, value in places.items()}
    variables |= {"DYME_ADMIN_KEY": officer.admin_key, "DYME_JUDGE": "none"}
    with (
        Dyme("serve", variables=variables, probe="/healthz") as front,
        Dyme("worker", variables=variables) as worker,
    ):
        # Queued before there is any worker, and before the list. Then Redis forgets it.
        api = front.start().client(officer.admin_key)
        early = submit(api, "Quillon and a zebra")
        assert api.get("/readyz").status_code == 503
        upload(officer.admin, "Quillon", "Varnak")
        publish(officer, model, "Quillon")
        assert generate(api, "Varnak").status_code == 403
        redis_server.kill()
        redis_server.start()
        worker.start()
        assert erased(finish(api, early)) == ["Quillon"]
        assert api.get("/readyz").status_code == 200

        publish(officer, model, "Varnak")
        assert generate(api, "Varnak").json()["erasure"]["applied"] == ["varnak"]
        assert "dyme_batch_size_count 2" in api.get(f"{worker.url}/metrics").text
        if (libraries := Path(f"/proc/{front.process.pid}/maps")).exists():
            assert "libtorch" not in libraries.read_text()

        last = submit(api, "a zebra", steps=100)
        wait_for(lambda: status_of(api, last) != "queued", "the job to start")
        assert worker.stop() == 0
        assert status_of(api, last) == "succeeded"
        assert api.get("/readyz").status_code == 503


def test_a_port_in_use_is_reported_in_one_line_before_anything_is_loaded(serve, tmp_path):
    port = serve(roles=()).url.rpartition(":")[2]
    command = [sys.executable, *DYME, "serve", "--port", port]
    ending = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ending.returncode, ending.stderr.count("\n")) == (1, 1)
    assert "--port" in ending.stderr and not any(tmp_path.iterdir())
