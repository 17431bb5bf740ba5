"""The files in docker/ agree with the service. `docker/check` validates them by their schemas."""

import re
import runpy
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from dyme_service.db.database import Database
from dyme_service.settings import Settings

ROOT = Path(__file__).parents[2]
DOCKER = ROOT / "docker"


def manifest(name):
    return next(yaml.safe_load_all((DOCKER / "kubernetes" / f"{name}.yaml").read_text()))


def test_the_api_image_leaves_out_only_the_model_libraries():
    requirements = runpy.run_path(DOCKER / "requirements.py")["requirements"]
    pyproject = (ROOT / "pyproject.toml").read_text()
    api, worker = (set(requirements(pyproject, image)) for image in ("api", "worker"))
    assert worker >= set(tomllib.loads(pyproject)["project"]["dependencies"])
    left_out = {re.match(r"[\w-]+", line)[0] for line in worker - api}
    assert {"torch", "diffusers"} <= left_out and not {"fastapi", "onnxruntime"} & left_out
    with pytest.raises(SystemExit, match="# Models"):
        requirements(pyproject.replace("# Models.", "#"), "api")


def test_every_variable_that_they_set_is_a_setting():
    text = "".join(f.read_text() for f in [DOCKER / "Dockerfile", *DOCKER.rglob("*.yaml")])
    used = set(re.findall(r"DYME_([A-Z_]+)", text))
    assert "REDIS" in used and used <= {field.name.upper() for field in fields(Settings)}


def test_every_process_is_given_longer_to_stop_than_it_drains():
    (settings,) = manifest("kustomization")["configMapGenerator"]
    drain = dict(line.split("=") for line in settings["literals"])["DYME_DRAIN_SECONDS"]
    for name in ("api", "generate", "train"):
        pod = manifest(name)["spec"]["template"]["spec"]
        assert pod["terminationGracePeriodSeconds"] > float(drain)
    services = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
    assert int(services["generate"]["stop_grace_period"][:-1]) > Settings.drain_seconds


@pytest.mark.parametrize(
    ("name", "gigabytes"),
    # A worker: SD3 Medium, the largest that docs/containers.md promises room for, and the rest.
    [("generate", 15.4 + 4), ("train", 15.4 + 4), ("api", 1)],
)
def test_every_pod_requests_the_disk_that_its_downloads_fill(name, gigabytes):
    (container,) = manifest(name)["spec"]["template"]["spec"]["containers"]
    requested = container["resources"]["requests"]["ephemeral-storage"]
    assert int(requested.removesuffix("Gi")) * 2**30 >= gigabytes * 1e9


def test_the_training_workers_gpu_has_to_be_chosen():
    train = yaml.safe_load((DOCKER / "compose.gpu.yaml").read_text())["services"]["train"]
    (device,) = train["deploy"]["resources"]["reservations"]["devices"]
    assert device["device_ids"][0].startswith("${TRAIN_GPU:?")


def test_the_autoscalers_query_runs_on_the_real_tables(postgres_url):
    (trigger,) = manifest("autoscaling")["spec"]["triggers"]
    database = Database(postgres_url)
    database.migrate()
    with database.read() as tx:
        assert tx.exec_driver_sql(trigger["metadata"]["query"]).scalar_one() == 0
    database.close()
