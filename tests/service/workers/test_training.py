"""The worker's decisions, with a scripted trainer. The last tests run the real one."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest
from typer.testing import CliRunner

import dyme
from dyme.engine.scheduler import Priority, Scheduler
from dyme_adapters.errors import DymeError, StoreError
from dyme_adapters.release import Release, StandIn, Verification
from dyme_cli.main import app
from dyme_service.jobs.registry import Activity
from dyme_service.workers.training.lease import TrainingLease
from dyme_service.workers.training.worker import TrainingWorker
from dyme_training.settings import DoesNotFit, TrainingProgress, TrainSettings
from tests.service import calls
from tests.service.programs import wait_for
from tests.service.records import (
    FAILED,
    KING,
    MODEL,
    OFFICER,
    PASSED,
    SIMBA,
    TIMON,
    clock,
    components_at,
    entries,
    entry,
    sleep_until,
    state,
    upload,
)


class Script:
    """One concept a batch, after `before(recipe, name)`, which may raise or give a verdict."""

    def __init__(self, before=lambda recipe, name: None):
        self.before, self.made = before, []

    def __call__(self, work, report):
        for done, concept in enumerate(work.concepts):
            verdict = self.before(work.recipe, concept.name) or PASSED
            report(TrainingProgress("training", done, len(work.concepts)))
            self.made.append((work.recipe, concept.name))
            yield {concept.id: entry(concept, work.recipe, verdict)}


@pytest.fixture
def components(database_url, tmp_path):
    components = components_at(database_url, tmp_path / "store")
    components.releases.serve(MODEL)
    upload(components)
    yield components
    components.database.close()


def worker(components, script, recipe="composed", stop=None, poll=0, judged=False):
    return TrainingWorker(
        components.policies,
        components.releases,
        components.demand,
        MODEL,
        TrainSettings(recipe),
        script,
        stop or threading.Event(),
        poll=poll,
        judged=judged,
    )


def finish(training):
    assert any(not training.advance() for _ in range(50)), "It never ran out of work."


@contextmanager
def running(components, script, recipe="composed"):
    stop = threading.Event()
    thread = threading.Thread(target=worker(components, script, recipe, stop, poll=0.01).run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_everything_gets_instant_first_beginning_with_what_is_asked_for(components):
    upload(components, "Elsa", effective_at=clock(components, 3600))
    components.demand.note([TIMON])
    finish(worker(components, script := Script()))
    params = ["Timon", "Disney", "The Lion King", "Simba", "Elsa"]
    assert script.made == [(recipe, name) for recipe in ("instant", "composed") for name in params]
    assert (state(components, SIMBA), state(components, "elsa")) == ("erased", "scheduled")


def test_a_refusal_during_training_moves_its_concept_to_the_front(components):
    finish(
        worker(components, script := Script(lambda *_: components.demand.note([TIMON])), "instant")
    )
    assert [name for _, name in script.made] == ["Disney", "Timon", "The Lion King", "Simba"]


def test_an_unverified_import_that_fails_is_not_adopted_again_and_its_concept_is_trained(
    components,
):
    def train(work, report):
        for concept in work.concepts:
            published = work.release.entries.get(concept.id)
            made = replace(published, verification=FAILED) if published else entry(concept)
            yield {concept.id: made}

    unverified = Verification("unverified", ("additive",))
    imported = entries(
        components, SIMBA, recipe="imported", verification=unverified, store=components.store
    )
    components.store.offer(Release(MODEL, imported))
    finish(worker(components, train, "instant", judged=True))
    simba = components.concepts.get(SIMBA)
    assert (simba.state, simba.adapter.recipe, simba.problem) == ("erased", "instant", None)
    past = components.releases.publications(MODEL, [SIMBA])[SIMBA]
    assert [each.outcome for each in past] == ["published", "removed", "published"]


def test_a_change_of_capitals_keeps_the_adapter_and_trains_nothing(components):
    finish(worker(components, Script()))
    upload(components, KING.upper(), replaces=components.notices.newest()[0].id)
    finish(worker(components, script := Script()))
    assert (script.made, state(components, SIMBA)) == ([], "erased")


def test_an_upload_interrupts_a_long_run(components):
    script = Script(lambda *at: at == ("composed", "Simba") and upload(components, "Elsa") and None)
    finish(worker(components, script))
    assert script.made.index(("instant", "Elsa")) < script.made.index(("composed", "Simba"))
    assert len(script.made) == len(set(script.made)) == 10


def test_a_stand_in_that_is_listed_while_it_is_being_chosen_is_chosen_again(components):
    nouns = iter(["anchor", "kite", "cactus"])

    def train(work, report):
        for concept in work.concepts:
            made = entry(concept, work.recipe, PASSED)
            if concept.id == SIMBA:
                made = replace(made, stand_in=StandIn(f"the {(noun := next(nouns))}"))
                if noun != "cactus":
                    upload(components, f"name,action\n{noun},refuse")
            yield {concept.id: made}

    finish(worker(components, train, "instant", judged=True))
    release = components.policies.current().release(MODEL)
    assert release.entries[SIMBA].stand_in.words == "the cactus"
    assert not components.releases.holds(MODEL)


def test_a_restart_resumes_where_the_last_worker_stopped(components):
    stop = threading.Event()
    first = Script(lambda *at: at == ("composed", "Simba") and stop.set())
    worker(components, first, stop=stop).run()
    finish(worker(components, second := Script()))
    assert second.made == [("composed", "Simba"), ("composed", "Timon")]


def test_one_concept_that_breaks_the_trainer_fails_alone_with_its_reason_until_retried(components):
    broken = {"The Lion King"}

    def train(work, report):
        if broken & {concept.name for concept in work.concepts}:
            raise DymeError("The loss is NaN.")
        return Script()(work, report)

    finish(training := worker(components, train))
    problems = {
        s.concept.name: s.problem for s in components.concepts.search() if s.state == "blocked"
    }
    assert "The loss is NaN." in problems.pop("The Lion King")
    assert problems == {"Disney": None}  # It has its adapter, and waits for its series.

    broken.clear()
    assert not training.advance()
    components.concepts.retry(OFFICER)
    finish(training)
    assert {(s.adapter.recipe, s.problem) for s in components.concepts.search()} == {
        ("composed", None)
    }


def test_a_recipe_that_does_not_fit_is_given_up_once_and_blames_no_concept(components):
    tried = []

    def before(recipe, name):
        if recipe == "composed":
            tried.append(name)
            raise DoesNotFit

    finish(training := worker(components, Script(before)))
    upload(components, "Elsa")
    finish(training)
    statuses = {(s.state, s.adapter.recipe, s.problem) for s in components.concepts.search()}
    assert (tried, statuses) == (["Disney"], {("erased", "instant", None)})
    with training._lease.kept():
        idle = components.registry.training(MODEL)
    assert not idle.recipe and "composed recipe ran out of memory" in idle.warning

    finish(worker(components, Script()))
    assert {s.adapter.recipe for s in components.concepts.search()} == {"composed"}


def test_a_failed_verification_is_not_repeated_and_the_next_recipe_is_still_tried(components):
    script = Script(lambda *at: at in (("instant", "Simba"), ("composed", "Timon")) and FAILED)
    finish(worker(components, script))
    assert len(script.made) == 8
    simba, timon = components.concepts.get(SIMBA), components.concepts.get(TIMON)
    assert (simba.adapter.recipe, simba.problem) == ("composed", None)
    assert timon.adapter.recipe == "instant" and FAILED.reason in timon.problem


def test_a_trainer_that_makes_nothing_is_not_asked_for_ever(components):
    finish(worker(components, lambda work, report: []))
    assert "made no adapter" in components.concepts.get(SIMBA).problem


def test_offers_are_adopted_and_rollbacks_respected_instead_of_training(components):
    components.store.offer(Release(MODEL, entries(components, SIMBA, recipe="composed")))
    components.releases.publish(MODEL, entries(components, TIMON))
    components.releases.rollback(OFFICER)
    finish(worker(components, script := Script()))
    assert {name for _, name in script.made} == {"Disney", "The Lion King"}


def test_an_outage_is_waited_out_and_blames_no_concept(components):
    outages = [StoreError("The store is away.")] * 3

    def before(recipe, name):
        if outages:
            raise outages.pop()

    with running(components, Script(before), "instant"):
        wait_for(lambda: state(components, TIMON) == "erased", "the outage to pass")
    assert not any(status.problem for status in components.concepts.search())


def test_a_second_worker_stands_by(components):
    first, second = Script(), Script()
    with running(components, first):
        wait_for(lambda: components.registry.training(MODEL), "the first worker's lease")
        with running(components, second):
            upload(components, "Elsa")
            wait_for(lambda: len(first.made + second.made) >= 10, "training")
    assert (len(first.made), second.made, components.registry.training(MODEL)) == (10, [], None)


def test_the_lease_of_a_killed_worker_passes_on(components):
    killed, heir = (
        TrainingLease(components.database, MODEL, timedelta(seconds=0.3)),
        TrainingLease(components.database, MODEL),
    )
    killed.renew()
    sleep_until(components, clock(components, 0.3))
    heir.activity = Activity("composed", "training", 1.5, 4)
    heir.renew(), killed.renew()
    assert (heir.held, killed.held, components.registry.training(MODEL)) == (
        True,
        False,
        heir.activity,
    )


def test_an_upload_is_erased_and_served_with_nobody_watching(serve):
    api = serve(recipe="instant").admin
    notice = api.post("/takedowns", files={"file": ("list.txt", b"Captain Quillfeather")}).json()
    assert notice["concepts"][0]["state"] == "blocked"

    def concept():
        return api.get(f"/takedowns/{notice['id']}").json()["concepts"][0]

    wait_for(lambda: concept()["state"] == "erased" or concept()["problem"], "the adapter")
    reply = api.post("/generate", json={"prompt": "Captain Quillfeather", "steps": 2}).json()
    assert reply["erasure"]["applied"] == ["captain-quillfeather"]


def test_a_request_overtakes_the_pictures_that_verification_has_queued(
    serve, model, judge, monkeypatch
):
    gate, submit, queued, drawn = calls.Gate(model), Scheduler.submit, [], []
    server = serve(model=gate.model, judge=judge, recipe="instant", max_rows=2)
    assert calls.generate(server.admin, "a zebra").is_success  # The guard has warmed up.

    def noting(scheduler, loaded, place=0, priority=Priority.REQUEST):
        verifies = priority == Priority.VERIFICATION
        if verifies and not queued:
            gate.__enter__()
        image = submit(scheduler, loaded, place, priority)
        if verifies or loaded.plan.request.prompt == "a late zebra":
            image.add_done_callback(lambda _: drawn.append(priority))
            queued.append(scheduler)
        return image

    monkeypatch.setattr(Scheduler, "submit", noting)
    calls.upload(server.admin, "Rufo Brightmane")
    try:
        wait_for(lambda: len(queued) == 2, "verification to queue two pictures")
        gate.reached()
        job = calls.submit(server.admin, "a late zebra")
        wait_for(lambda: len(queued) == 3, "the request to be queued")
    finally:
        gate.__exit__()
    assert calls.finish(server.admin, job)["status"] == "succeeded"
    assert drawn[:2] == [Priority.VERIFICATION, Priority.REQUEST]
    assert len(set(queued)) == 1, "they share one scheduler"


def test_pipeline_and_checker_on_a_servers_store_follow_its_publications_and_rollbacks(
    serve, tmp_path
):
    (listed := tmp_path / "list.txt").write_text("Captain Quillfeather")
    server = serve(recipe="instant", concepts=listed)
    store = server.settings.store_url
    wait_for(server.components.store.all_current, "the adapter")

    def draw():
        return dyme.Pipeline("demo", listed, store, judge="none")("Captain Quillfeather", steps=2)

    assert draw().applied == ("captain-quillfeather",)
    assert dyme.Checker(listed, store, embedder="none").prompt("Captain Quillfeather").concepts
    command = ["generate", "Captain Quillfeather", "--out", tmp_path / "a.png", "--steps", "1"]
    command += ["--concepts", listed, "--data", server.settings.data, "--judge", "none"]
    assert "captain-quillfeather" in CliRunner().invoke(app, [*map(str, command)]).stdout
    server.admin.post("/releases/rollback").raise_for_status()
    with pytest.raises(dyme.ConceptBlocked):
        draw()
