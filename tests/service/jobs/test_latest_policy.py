"""A takedown that is answered while a reply is being decided is part of that reply."""

import pytest

from dyme_service.policy import snapshot
from tests.references import ZEBRA
from tests.service.calls import generate, status_of, upload


def while_resolver_is_built(monkeypatch, action):
    """Run `action` once, when a process next builds a resolver, as a new one does."""
    real, actions = snapshot.Resolver, [action]

    def build(*arguments):
        if actions:
            actions.pop()()
        return real(*arguments)

    monkeypatch.setattr(snapshot, "Resolver", build)


def test_a_new_api_process_withholds_a_picture_as_the_others_do(serve, monkeypatch, tmp_path):
    first = serve(roles=["generate"], data=tmp_path, judge="none")
    job = generate(first.admin, "Varnak at dawn").json()["id"]
    upload(first.admin, "Quillon")
    assert status_of(first.admin, job) == "succeeded"
    new = serve(roles=(), data=tmp_path, judge="none")
    while_resolver_is_built(monkeypatch, lambda: upload(first.admin, "Varnak"))
    assert status_of(new.admin, job) == "withheld"


@pytest.mark.parametrize(("path", "form"), [("/check", "data"), ("/resolve", "json")])
def test_a_prompt_is_not_clear_after_a_takedown_that_it_raced(
    serve, monkeypatch, database_url, tmp_path, path, form
):
    api = serve(roles=(), data=tmp_path, database=database_url)
    upload(api.admin, "Quillon")
    while_resolver_is_built(monkeypatch, lambda: upload(api.admin, "Varnak"))
    reply = api.admin.post(path, **{form: {"prompt": "Varnak at dawn"}})
    assert [concept["name"] for concept in reply.json()["concepts"]] == ["Varnak"]


def test_a_takedown_counts_until_a_checks_picture_has_been_deleted(serve, judge, monkeypatch):
    server = serve(model="none", judge=judge)
    images, notices = server.components.images, ["Varnak"]
    real = images.delete_jobs

    def delete_slowly(job_ids):
        if notices:
            upload(server.admin, notices.pop())
        real(job_ids)

    monkeypatch.setattr(images, "delete_jobs", delete_slowly)
    reply = server.admin.post("/check", files={"image": ZEBRA}, data={"prompt": "Varnak"})
    assert (reply.json()["verdict"], reply.json()["policy_version"]) == ("listed", 1)
