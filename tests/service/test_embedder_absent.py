"""While descriptions are in force and cannot be matched, every place that is watched says so."""

from tests.service.calls import refusal
from tests.service.console.visitor import Visitor, new_key
from tests.service.records import OFFICER, upload


def test_readyz_the_metrics_and_the_console_say_so_until_it_is_over(serve, monkeypatch, tmp_path):
    server = serve(roles=(), embedder=str(tmp_path))
    monkeypatch.setattr(server.components.registry, "live", lambda: ["a worker"])
    auditor = Visitor(server, new_key(server, "auditor"))

    def signs():
        ready = server.client().get("/readyz")
        assert ready.status_code == 200
        return [
            "could not be loaded" in "".join(ready.json().get("warnings", [])),
            "dyme_descriptions_unmatched 1.0" in server.admin.get("/metrics").text,
            "could not be loaded" in auditor.open("/console/audit").text,
        ]

    upload(server.components)
    assert signs() == [False] * 3
    notice = upload(server.components, "name,description\nSonic,a fast blue hedgehog")
    server.components.policies.current().resolve("a zebra", "shop")
    assert signs() == [True] * 3
    server.components.notices.withdraw(notice.id, OFFICER)
    assert signs() == [False] * 3


def test_it_is_said_before_any_prompt_has_come(components):
    upload(components, "name,description\nSonic,a fast blue hedgehog")
    assert "there is no embedder" in components.health().descriptions_warning()


def test_a_check_is_never_clear_for_want_of_the_embedder(serve, tmp_path):
    server = serve(roles=(), embedder=str(tmp_path))
    upload(server.components, "name,description\nSonic,a fast blue hedgehog")
    described, named = (
        server.admin.post("/check", data={"prompt": each}) for each in ("a blue hedgehog", "Sonic")
    )
    assert refusal(described) == (503, "unavailable") and str(tmp_path) not in described.text
    assert named.json()["verdict"] == "listed"
