from pathlib import Path

import pytest
import schemathesis
import yaml
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.service.calls import generate, upload

FILE = Path(__file__).parents[3] / "openapi.yaml"
DOCUMENT = yaml.safe_load(FILE.read_text(encoding="utf-8"))
OPERATIONS = [(path, method) for path, item in DOCUMENT["paths"].items() for method in item]
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def server(serve_for_module):
    server = serve_for_module(roles=["generate"], max_n=2, max_steps=12, max_area=1)
    upload(server.admin, "Quillon")
    return server


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_dict(DOCUMENT)


def test_openapi_yaml_is_what_the_server_publishes(server):
    remedy = "Run: python -m dyme_service.app > openapi.yaml"
    assert server.client().get("/openapi.json").json() == DOCUMENT, remedy
    assert server.client().get("/docs").status_code == 200


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_generated_requests_get_no_5xx_and_no_undocumented_reply(server, schema, path, method):
    operation = schema[path][method]
    has_body = "requestBody" in DOCUMENT["paths"][path][method]
    modes = list(GenerationMode) if has_body else [GenerationMode.POSITIVE]
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in modes)

    @settings(
        max_examples=10 if has_body else 3,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def check(case):
        key = {"Authorization": f"Bearer {server.admin_key}"}
        case.call_and_validate(server.url, headers=key, checks=CHECKS, timeout=180)

    check()


def test_a_real_jobs_replies_match_the_description_too(server, schema):
    job = generate(server.admin, "a zebra").json()["id"]
    key = {"Authorization": f"Bearer {server.admin_key}"}
    for path, name in [
        ("/jobs/{id}", "id"),
        ("/jobs/{id}/events", "id"),
        ("/receipts/{reference}", "reference"),
    ]:
        case = schema[path]["get"].Case(path_parameters={name: job})
        assert case.call_and_validate(server.url, headers=key, checks=CHECKS).status_code == 200
